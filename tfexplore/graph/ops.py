"""What sort of work an op does, told from its name."""

import re
from functools import cache

_KINDS = {
    "constant": r"Const|HostConst",
    "variable": r"Variable(V2)?|VarHandleOp|ReadVariableOp",
    "input": r"Placeholder.*|_Arg|Iterator.*|.*Iterator(V\d)?|.*Dataset(V\d)?|.*Queue.*|.*Reader.*|Parse.*|Decode.*",
    "convolution": r".*Conv(?!ert).*",
    "matrix product": r".*MatMul.*|Einsum|.*FullyConnected.*|.*MatrixMultiply.*|Gemm|FC",
    "normalisation": r".*BatchNorm.*|LRN.*|L2Normali.*|.*Softmax",
    "activation": r".*Relu.*|Elu|Selu|Sigmoid|LOGISTIC|Tanh|Softplus|HardSwish",
    "pooling": r".*Pool.*|Mean|Sum|Max|Min|Prod|Any|All|Arg(Max|Min)",
    "random": r".*Random.*|.*TruncatedNormal.*|.*SampleDistorted.*|.*Multinomial",
    "image": r".*Resize.*|Adjust.*|.*HSV.*|ImageProjective.*|NonMax.*|Reverse(V2)?",
    "control flow": r"(Ref)?(Switch|Merge|Enter|Exit|NextIteration)|LoopCond|(Stateless)?(If|While|Case)"
    r"|.*PartitionedCall|NoOp|Assert",
    "shape": r"Identity.*|Shape.*|Size|Rank|Reshape|Squeeze|ExpandDims|Transpose|Cast|.*Slice|Concat.*|Split.*"
    r"|Pack|Unpack|Gather.*|Tile|.*Pad(V2)?|Fill|Range|Tensor(Array|List).*",
    "arithmetic": r"Add.*|BiasAdd|Sub|Mul|.*Div.*|.*Mod|Neg|Abs|Exp|Log.*|Pow|Square.*|R?sqrt|Maximum|Minimum"
    r"|Greater.*|Less.*|(Not)?Equal|Select.*|Floor|Ceil|Round",
}

# From the colour-blind-safe schemes of Paul Tol and of Okabe and Ito; plumbing is grey.
KIND_COLOURS = {
    "convolution": "#0072B2",
    "matrix product": "#D55E00",
    "normalisation": "#44AA99",
    "activation": "#117733",
    "pooling": "#88CCEE",
    "arithmetic": "#E69F00",
    "image": "#CC6677",
    "random": "#AA4499",
    "input": "#999933",
    "variable": "#882255",
    "shape": "#DDCC77",
    "control flow": "#777777",
    "constant": "#BBBBBB",
    "other": "#999999",
}

_DRAW = re.compile(
    r"(Stateless)?(Random(Uniform(Int|FullInt)?|StandardNormal|Normal|Shuffle|Gamma|Poisson)|Shuffle"
    r"|(Parameterized)?TruncatedNormal|Multinomial|SampleDistortedBoundingBox)(V\d)?"
)


@cache
def op_kind(op: str) -> str:
    name = re.sub(r"^_Mkl(Native)?|[_ ]", "", op) if op != "_Arg" else op  # so that TFLite's names match too
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name, re.IGNORECASE)), "other")


def op_colour(op: str) -> str:
    """The same in every picture and chart."""
    return KIND_COLOURS[op_kind(op)]


@cache
def is_draw(op: str) -> bool:
    """Whether the op draws random numbers."""
    return bool(_DRAW.fullmatch(op))


def searches_crop(op: str) -> bool:
    """Whether the op draws crop windows until one suits the boxes."""
    return "SampleDistortedBoundingBox" in op
