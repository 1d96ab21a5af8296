"""The jobs that the GPU tests and the benchmark run. None of them knows of kerntape.

Each function builds a job and returns its step, which returns a number that depends on the work.
As a program: workloads.py NAME [--steps N | --seconds S] prints those numbers, bit for bit.
"""

import argparse
import os
import time
from collections.abc import Callable
from typing import Any

Step = Callable[[], Any]


def llama(layers: int, width: int, batch: int, length: int, vocabulary: int) -> Step:
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        intermediate_size=width * 11 // 4,
        num_hidden_layers=layers,
        num_attention_heads=max(4, width // 128),
        max_position_embeddings=length,
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).to(torch.bfloat16)
        tokens = torch.randint(vocabulary, (batch, length))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step() -> Any:
        loss = model(input_ids=tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    vars(step)["layers"] = model.model.layers  # for the benchmark to switch between
    return step


def llm() -> Step:
    return llama(layers=16, width=2048, batch=4, length=2048, vocabulary=32000)


def launch_bound() -> Step:
    return llama(layers=12, width=256, batch=2, length=128, vocabulary=4096)


def deterministic_llm() -> Step:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    torch.use_deterministic_algorithms(True)
    return llama(layers=4, width=1024, batch=2, length=1024, vocabulary=32000)


def resnet() -> Step:
    import torch
    import torchvision

    torch.manual_seed(0)
    with torch.device("cuda"):
        model = torchvision.models.resnet50().to(memory_format=torch.channels_last)
        images = torch.randn(128, 3, 224, 224).to(memory_format=torch.channels_last)
        labels = torch.randint(1000, (128,))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step() -> Any:
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return step


def compiled() -> Step:
    import torch

    torch.manual_seed(0)
    with torch.device("cuda"):
        model = torch.nn.Sequential(
            torch.nn.Linear(512, 512), torch.nn.GELU(), torch.nn.LayerNorm(512)
        )
        inputs = torch.randn(256, 512)
    loss_of = torch.compile(lambda x: model(x).square().mean())

    def step() -> Any:
        loss = loss_of(inputs)
        loss.backward()
        return loss.detach()

    return step


def triton_kernel() -> Step:
    import torch
    from triton_kernels import add_one

    values = torch.zeros(1 << 20, device="cuda")

    def step() -> Any:
        add_one[(1024,)](values, BLOCK=1024)
        return values[-1].clone()

    return step


def cupy_kernels() -> Step:
    import cupy

    values = cupy.arange(1 << 16, dtype=cupy.float32).reshape(256, 256) / 65536
    halve = cupy.RawKernel(
        'extern "C" __global__ void halve(float *x) { x[threadIdx.x] /= 2; }', "halve"
    )

    def step() -> Any:
        halve((1,), (256,), (values,))
        return (values @ values).sum()

    return step


def jax_training() -> Step:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # Autotuning picks by speed, so it would make two runs differ.
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"
    import jax
    import jax.numpy as jnp

    keys = jax.random.split(jax.random.key(0), 7)
    state = [[jax.random.normal(key, (512, 512)) / 23 for key in keys[1:]]]
    inputs = jax.random.normal(keys[0], (256, 512))

    def loss_of(weights: Any) -> Any:
        x = inputs
        for weight in weights:
            x = jnp.tanh(x @ weight)
        return jnp.mean(x**2)

    def train(weights: Any) -> Any:
        loss, gradients = jax.value_and_grad(loss_of)(weights)
        return [w - 0.01 * g for w, g in zip(weights, gradients, strict=True)], loss

    compiled_train = jax.jit(train)

    def step() -> Any:
        state[0], loss = compiled_train(state[0])
        return loss

    return step


def decode() -> Step:
    """Greedy decoding of a Llama-shaped model, one replay of a CUDA graph for each token."""
    import torch
    from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

    torch.backends.cuda.enable_cudnn_sdp(False)  # its results differ from run to run
    layers, width, heads, batch, window, vocabulary = 16, 2048, 16, 8, 512, 32000
    torch.manual_seed(0)

    def random(*shape: int) -> Any:
        return torch.randn(shape, device="cuda", dtype=torch.bfloat16) / shape[-2] ** 0.5

    sizes = [(width, 3 * width), (width, width), (width, 6 * width), (3 * width, width)]
    weights = [[random(*size) for size in sizes] for _ in range(layers)]
    caches = [random(2, batch, heads, window, width // heads) for _ in range(layers)]
    embedding, head = random(vocabulary, width), random(width, vocabulary)
    tokens = torch.arange(batch, device="cuda")
    position = torch.zeros(1, dtype=torch.long, device="cuda")

    def next_token() -> None:
        x = embedding[tokens]
        for (qkv, out, up, down), cache in zip(weights, caches, strict=True):
            parts = (rms_norm(x, (width,)) @ qkv).view(batch, 3, heads, 1, -1).transpose(0, 1)
            cache.index_copy_(3, position, parts[1:])
            x = x + scaled_dot_product_attention(parts[0], *cache).reshape(batch, -1) @ out
            gate, value = (rms_norm(x, (width,)) @ up).chunk(2, dim=-1)
            x = x + (silu(gate) * value) @ down
        tokens.copy_((rms_norm(x, (width,)) @ head).argmax(-1))
        position.add_(1).remainder_(window)

    next_token()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        next_token()

    def step() -> Any:
        graph.replay()
        return sum(tokens.tolist())

    return step


def overlap() -> Step:
    """A narrow kernel on a side stream beside every second GEMM, as in Megatron's backward pass.

    It is meant for CUDA_DEVICE_MAX_CONNECTIONS=1.
    """
    import torch
    from triton_kernels import spin

    torch.manual_seed(0)
    a, b = (torch.randn(n, 4096, device="cuda", dtype=torch.bfloat16) for n in (8192, 4096))
    out = torch.empty_like(a)
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()

    def step() -> Any:
        for _ in range(24):
            torch.mm(a, b, out=out)
            side.wait_stream(main)
            with torch.cuda.stream(side):
                spin[(16,)](400_000)
            torch.mm(a, b, out=out)
            main.wait_stream(side)
        return out[0, 0].clone()

    return step


def data_loader() -> Step:
    import torch

    torch.ones(1, device="cuda").add_(1)  # the workers are forked from a recording process
    loader = torch.utils.data.DataLoader(
        range(64), batch_size=8, num_workers=2, multiprocessing_context="fork"
    )
    return lambda: sum(batch.cuda().sum() for batch in loader)


JOBS: dict[str, Callable[[], Step]] = {
    job.__name__: job
    for job in (llm, launch_bound, deterministic_llm, resnet, compiled, triton_kernel)
    + (cupy_kernels, jax_training, decode, overlap, data_loader)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=JOBS)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0, help="go on for this long after them")
    arguments = parser.parse_args()
    step = JOBS[arguments.name]()
    for _ in range(arguments.steps):
        print(float(step()).hex())
    end = time.monotonic() + arguments.seconds
    while time.monotonic() < end:
        float(step())


if __name__ == "__main__":
    main()
