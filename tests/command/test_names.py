"""Names are demangled in full for programs, and shortened for people."""

import csv
import io
import random
from pathlib import Path

import pytest
from command.driver import launch, shown_names
from command.profilers import sample

# What torch.profiler called the kernels of ResNet-18 under PyTorch 2.11, on an H100.
REAL = Path(__file__).with_name("resnet18_kernel_names.txt").read_text().splitlines()
LAMBDA = "(at::TensorIteratorBase&)::{lambda()#3}::operator()() const::{lambda(%s)#1}"


def short(kerntape, names, columns=100):
    kerntape.write([launch(name, 10**6 - n) for n, name in enumerate(names)])
    words = ("stats", "--top", "all")
    return shown_names(kerntape.on_terminal(*words, columns=columns, env={"NO_COLOR": "1"}))


def test_real_names_of_over_1024_characters_are_demangled(kerntape):
    mangled = [name for name in REAL if name.startswith("_Z")]
    assert min(map(len, mangled)) > 1024
    kerntape.write([launch(name) for name in mangled])
    names = {row["name"] for row in kerntape.csv("stats")}
    assert len(names) == 2
    for name in names:
        assert name.startswith("void cutlass__5x_cudnn::Kernel<cutlass__5x_cudnn::conv::kernel::")
        assert name.endswith("::Params)")


def substitution(index):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return f"S{digits[index // 36] if index >= 36 else ''}{digits[index % 36]}_"


def test_names_that_defeat_the_demangler_stay_mangled(kerntape):
    doubling = "1AIiiE" + "".join(f"S_I{substitution(n)}{substitution(n)}E" for n in range(60))
    hostile = [
        "_Z1f" + "P" * 65000 + "i",
        "_Z1f" + "1AI" * 16000 + "i" + "E" * 16000,
        "_Z1f" + doubling,
        "_Z999999999999f",
        "_Z",
    ]
    after_each = [f"_Z1gILi{n}EEvv" for n in range(len(hostile))]
    kerntape.write(
        [launch(name) for pair in zip(hostile, after_each, strict=True) for name in pair]
    )
    names = [row["name"] for row in kerntape.rows("dump")]
    assert names[0::2] == hostile
    assert names[1::2] == [f"void g<{n}>()" for n in range(len(hostile))]
    assert kerntape("stats").stderr == ""


@pytest.mark.parametrize("columns", [60, 100, 200])
def test_real_kernels_stay_distinct_and_free_of_noise(kerntape, columns):
    names = short(kerntape, REAL, columns)
    assert len(set(names)) == len(REAL)
    for noise in ("void ", "at::", "cudnn::", "anonymous", "lambda", "TensorIterator"):
        assert [name for name in names if noise in name] == []


@pytest.mark.parametrize(
    "word", ["CUDAFunctor_add", "direct_copy", "threshold", "Fill", "Mul", "sum_functor", "MeanOps"]
)
def test_pytorch_kernels_keep_their_operation(kerntape, word):
    (place,) = [n for n, name in enumerate(REAL) if word in name and name.startswith("void at::")]
    assert word in short(kerntape, REAL)[place]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("triton_poi_fused_add_0", "triton_poi_fused_add_0"),
        ("_ZN2ns12_GLOBAL__N_15scaleIfLi4EEEvPT_", "scale<float,4>"),
        (
            "ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
            "ncclDevKernel_AllGather_RING_LL",
        ),
        ("void cutlass::Kernel2<cutlass_80_sgemm>(cutlass_80_sgemm::Params)", "cutlass_80_sgemm"),
        (
            "std::enable_if<!(true), void>::type internal::gemvx::kernel<int>(P)",
            "gemvx::kernel<int>",
        ),
        (f"void at::each<4, at::silu{LAMBDA % 'c10::Half'}>(int)", "each<4,silu(Half)>"),
        (
            "void at::multi_tensor_apply_kernel<at::TensorListMetadata<2>, "
            "at::BinaryOpListAlphaFunctor<float, 2, 2, 0>, std::plus<float>, float>(int)",
            "multi_tenso…<BinaryOpListAlpha,plus>",
        ),
    ],
)
def test_examples(kerntape, name, wanted):
    assert short(kerntape, [name]) == [wanted]


def test_kernels_that_would_look_alike_show_where_they_differ(kerntape):
    each = "void at::vectorized_elementwise_kernel<4, at::silu_kernel%s, std::array<char*, 2ul> >()"
    names = [each % (LAMBDA % kind) for kind in ("float", "c10::BFloat16")]
    names += ["a::f(int)", "b::f(int)", "g(int)", "g(long)"]
    endings = ["<silu> [float]", "<silu> [BFloat16]", "f [a]", "f [b]", "g [int]", "g [long]"]
    for name, ending in zip(short(kerntape, names), endings, strict=True):
        assert name.endswith(ending)


def test_any_text_can_be_shortened(kerntape):
    rng = random.Random(10)
    parts = [
        *"<>(){}[]&*é \x1b",
        "::",
        ", ",
        "void ",
        "{lambda(",
        "Kernel",
        "kernel",
        "ReduceOp",
        "&(",
    ]
    names = {"f" + "".join(rng.choices(parts, k=rng.randrange(30))) + ")" for _ in range(3000)}
    names |= {"".join(rng.choices(parts, k=rng.randrange(5))) + ")" for _ in range(3000)}
    names |= {"f<" * 30000 + ")", "Kernel<" * 5000 + ">" * 5000 + "()"}
    shown = short(kerntape, sorted(names))
    assert len(set(shown)) == len(names)
    assert max(map(len, shown)) <= 40


def test_the_spelling_of_nsys_and_ncu_gives_the_same_operations(kerntape):
    rows = [row for row in csv.DictReader(io.StringIO(sample("spellings.csv"))) if row["torch"]]
    rows = [row for row in rows if "lambda" in row["ncu"]]
    assert len(rows) == 5
    ours, *theirs = (
        short(kerntape, [row[tool] for row in rows], 140) for tool in ("torch", "nsys", "ncu")
    )
    assert theirs == [ours, ours]
