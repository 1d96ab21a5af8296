"""Ways of using a GPU that a recorder could disturb: frameworks.py NAME prints what one computes.

`ddp` and `fsdp` are for torchrun, whose ranks then share one GPU.
"""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any


def show(*tensors: Any) -> None:
    print(*(float(tensor.double().sum()).hex() for tensor in tensors), flush=True)


def network() -> Any:
    import torch

    torch.manual_seed(0)
    # A bias's gradient is a sum, whose order the compiler picks by speed: two runs would differ.
    linears = [torch.nn.Linear(256, 256, bias=False) for _ in range(3)]
    return torch.nn.Sequential(*(x for each in linears for x in (each, torch.nn.GELU()))).cuda()


def train(model: Any, batches: Any) -> list[Any]:
    import torch

    optimizer, losses = torch.optim.AdamW(model.parameters()), []
    for batch in batches:
        loss = model(batch.cuda(non_blocking=True)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach().clone())
    return losses


def load(start_method: str) -> None:
    import torch

    model = network()  # so the workers come from a process that is recording
    loader = torch.utils.data.DataLoader(
        list(torch.randn(128, 256)),
        batch_size=16,
        num_workers=2,
        pin_memory=True,
        multiprocessing_context=start_method,
    )
    show(*train(model, loader))


def shard(wrap: Callable[[Any], Any]) -> None:
    import torch
    import torch.distributed as dist

    # NCCL lets ranks share a GPU only if it takes them for different hosts.
    rank = os.environ["RANK"]
    os.environ.update(NCCL_HOSTID=rank, NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    os.environ["LOCAL_RANK"] = "0"
    torch.cuda.set_device(0)
    dist.init_process_group("nccl")
    model = wrap(network())
    torch.manual_seed(int(rank))
    losses = train(model, torch.randn(6, 16, 256))
    if rank == "0":
        show(*losses)
    dist.barrier(device_ids=[0])
    dist.destroy_process_group()


def ddp() -> None:
    from torch.nn.parallel import DistributedDataParallel

    shard(DistributedDataParallel)


def fsdp() -> None:
    from torch.distributed.fsdp import fully_shard

    def wrap(model: Any) -> Any:
        for layer in model[::2]:
            fully_shard(layer)
        return fully_shard(model)

    shard(wrap)


def reduce_overhead() -> None:
    import torch

    model = torch.compile(network(), mode="reduce-overhead")
    show(*train(model, torch.randn(60, 16, 256)))


def generate() -> None:
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=4096,
        hidden_size=256,
        intermediate_size=704,
        num_hidden_layers=4,
        num_attention_heads=4,
    )
    with torch.device("cuda"):
        model, prompt = LlamaForCausalLM(config), torch.randint(3, 4096, (2, 16))
    print(model.generate(prompt, max_new_tokens=48, do_sample=True, pad_token_id=0).tolist())


def capture_beside_threads() -> None:
    """In global mode, where a wrong call of ours on any thread would break the capture."""
    import torch

    counts = torch.zeros(4, 1, device="cuda")
    streams = [torch.cuda.Stream() for _ in counts]
    counts[0].add_(1)  # loads the kernel

    def count(index: int) -> None:
        with torch.cuda.stream(streams[index]):
            for _ in range(500):
                counts[index].add_(1)

    for _ in range(10):
        graph = torch.cuda.CUDAGraph()
        threads = [threading.Thread(target=count, args=[index]) for index in (1, 2, 3)]
        with torch.cuda.graph(graph, capture_error_mode="global"):
            for thread in threads:
                thread.start()
            for _ in range(200):
                counts[0].add_(1)
            for thread in threads:
                thread.join()
        for _ in range(5):
            graph.replay()
    torch.cuda.synchronize()
    print(counts.tolist())


def numba_kernel() -> None:
    import numpy
    from numba import cuda

    vars(numpy).setdefault("row_stack", numpy.vstack)  # which numba-cuda needs, and NumPy 2.5 lacks

    def mix(values: Any) -> None:
        index = cuda.grid(1)
        values[index] = values[index] * 31 % 1009 + index

    kernel, values = cuda.jit(mix), cuda.to_device(numpy.arange(1 << 16))
    for _ in range(100):
        kernel[256, 256](values)
    print(values.copy_to_host().sum())


def device_assert() -> None:
    import torch

    values = torch.zeros(8, device="cuda")
    values[torch.tensor([8], device="cuda")] = 1
    for call in torch.cuda.synchronize, values.neg_, values.cpu:
        try:
            call()
        except RuntimeError as error:
            print(str(error).splitlines()[0])


JOBS: dict[str, Callable[[], None]] = {
    "forked_workers": lambda: load("fork"),
    "spawned_workers": lambda: load("spawn"),
} | {
    job.__name__: job
    for job in (ddp, fsdp, reduce_overhead, generate, capture_beside_threads)
    + (numba_kernel, device_assert)
}

if __name__ == "__main__":
    JOBS[sys.argv[1]]()
