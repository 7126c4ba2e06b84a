"""Facts about op types. A fact that more than one module needs is stated here, once."""

import re
from enum import StrEnum
from functools import cache


class OpSet:
    """The op types that a regular expression matches in full. Test one with `in`, and join sets with `|`."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._match = cache(re.compile(pattern).fullmatch)

    def __contains__(self, op: object) -> bool:
        return isinstance(op, str) and self._match(op) is not None

    def __or__(self, other: "OpSet") -> "OpSet":
        return OpSet(f"{self.pattern}|{other.pattern}")


# Ops of our own, which stand in for what a file leaves unsaid.
ARGUMENT = "_Arg"  # of a function
RESULTS = "_Retval"  # reads the results of a function or a signature
FED = "_Fed"  # the caller gives its outputs
CALLBACK_RESULT = "_CallbackResult"  # an output of a Python callback, after the input that it was made from
MISSING = "_Missing"  # a node that is absent, or that lacks inputs which its op must have

# Where values come from, and where they go.
PLACEHOLDERS = OpSet(r"Placeholder(V2)?")
ARGUMENTS = PLACEHOLDERS | OpSet(ARGUMENT)
VARIABLES = OpSet(r"Variable(V2)?|VarHandleOp")
ASSIGNMENTS = OpSet(r"Assign(VariableOp)?")
OPTIMIZER_UPDATES = OpSet(r"(Resource)?(Sparse)?Apply.*")
ITERATOR_READS = OpSet(r"IteratorGetNext.*")
FILE_READS = OpSet(r"ReaderRead.*")
QUEUE_WRITES = OpSet(r"QueueEnqueue.*")
SUMMARIES = OpSet(r".*Summary(V2|Writer|FileWriter)?")
IMAGE_DECODERS = OpSet(r"Decode(Jpeg|Png|Gif|Bmp|Image|WebP)")
PYTHON_CALLBACKS = OpSet(r".*PyFunc.*")

# Control flow.
IDENTITIES = OpSet(r"(Ref)?Identity|Snapshot|StopGradient|PreventGradient|Print")
CALLS = OpSet(r"(Stateful)?PartitionedCall")
WHILES = OpSet(r"(Stateless)?While")
RUNNING_FUNCTIONS = CALLS | WHILES | OpSet(r"(Stateless)?(If|Case)|_?Xla(Run|Launch)(V2)?")
SWITCHES = OpSet(r"(Ref)?Switch|_SwitchN")
LOOP_EDGES = OpSet(r"(Ref)?(Enter|Exit|NextIteration)")
SELECTS = OpSet(r"Select(V2)?")

# Arithmetic.
ADDITIONS = OpSet(r"Add(V2)?|BiasAdd")
SUMS = ADDITIONS | OpSet("Sub")
DIVISIONS = OpSet(r"(Real|Floor|Truncate)?Div(NoNan)?")
MODULOS = OpSet(r"(Floor|Truncate)?Mod")
BOUNDS = OpSet(r"Maximum|Minimum")
ELEMENTWISE = SUMS | BOUNDS | OpSet(r"Mul|(Real)?Div")  # of two operands, either of which may be the image
ORDERINGS = OpSet(r"(Less|Greater)(Equal)?")
REDUCTIONS = OpSet(r"Mean|Sum|Max|Min")

# Arrays.
RESHAPES = OpSet(r"Reshape|ExpandDims|Squeeze|EnsureShape")
REPEATS = OpSet(r"BroadcastTo|Tile")
CONCATS = OpSet(r"Concat(V2)?")
JOINS = CONCATS | OpSet("Pack")
GATHERS = OpSet(r"Gather(V2|Nd)?")
RAGGED_UNPACK, RAGGED_PACK = "RaggedTensorFromVariant", "RaggedTensorToVariant"  # the values come after the splits
TENSOR_LISTS = OpSet(r"Tensor(Array|List).*")

# Images.
RESIZES = OpSet(r"Resize.*|ScaleAndTranslate")
PROJECTIVE_WARPS = OpSet(r".*ProjectiveTransform.*")
PADS = OpSet(r"(Mirror)?Pad(V2)?")

# Randomness.
CROP_SEARCHES = OpSet(r"(Stateless)?SampleDistortedBoundingBox(V\d)?")  # draw windows until one suits the boxes
DRAWS = CROP_SEARCHES | OpSet(
    r"(Stateless)?(Random(Uniform(Int|FullInt)?|StandardNormal|Normal|Shuffle|Gamma|Poisson)|Shuffle"
    r"|(Parameterized)?TruncatedNormal|Multinomial)(V\d)?"
)


class Distribution(StrEnum):
    """What a random op draws. Each value is the op's name without the parts that say how it is seeded."""

    UNIFORM = "Uniform"
    UNIFORM_INT = "UniformInt"
    UNIFORM_FULL_INT = "UniformFullInt"
    NORMAL = "Normal"
    TRUNCATED_NORMAL = "TruncatedNormal"
    PARAMETERIZED_TRUNCATED_NORMAL = "ParameterizedTruncatedNormal"
    GAMMA = "Gamma"
    POISSON = "Poisson"
    CATEGORICAL = "Multinomial"
    SHUFFLE = "Shuffle"
    CROP_WINDOW = "SampleDistortedBoundingBox"


@cache
def distribution(op: str) -> Distribution | None:
    """None for an op that draws nothing."""
    return Distribution(re.sub(r"Stateless|Random|Standard|V\d$", "", op)) if op in DRAWS else None


class Category(StrEnum):
    """The sort of work that an op does."""

    CONSTANT = "constant"
    VARIABLE = "variable"
    INPUT = "input"
    CONVOLUTION = "convolution"
    MATRIX_PRODUCT = "matrix product"
    NORMALISATION = "normalisation"
    ACTIVATION = "activation"
    POOLING = "pooling"
    RANDOM = "random"
    IMAGE = "image"
    CONTROL_FLOW = "control flow"
    SHAPE = "shape"
    ARITHMETIC = "arithmetic"
    OTHER = "other"

    @property
    def applies_weights(self) -> bool:
        return self in (Category.CONVOLUTION, Category.MATRIX_PRODUCT)


# Looser than the sets above, since they also sort the ops of TFLite, oneDNN, Caffe2 and ONNX. The first match wins.
_CATEGORY_PATTERNS = {
    Category.CONSTANT: r"Const|HostConst",
    Category.VARIABLE: r"Variable(V2)?|VarHandleOp|ReadVariableOp",
    Category.INPUT: r"Placeholder.*|Iterator.*|.*Iterator(V\d)?|.*Dataset(V\d)?|.*Queue.*|.*Reader.*|Parse.*|Decode.*",
    Category.CONVOLUTION: r".*Conv(?!ert).*",
    Category.MATRIX_PRODUCT: r".*MatMul.*|Einsum|.*FullyConnected.*|.*MatrixMultiply.*|Gemm|FC",
    Category.NORMALISATION: r".*BatchNorm.*|LRN.*|L2Normali.*|.*Softmax",
    Category.ACTIVATION: r".*Relu.*|Elu|Selu|Sigmoid|LOGISTIC|Tanh|Softplus|HardSwish",
    Category.POOLING: r".*Pool.*|Mean|Sum|Max|Min|Prod|Any|All|Arg(Max|Min)",
    Category.RANDOM: r".*Random.*|.*TruncatedNormal.*|.*SampleDistorted.*|.*Multinomial",
    Category.IMAGE: r".*Resize.*|Adjust.*|.*HSV.*|ImageProjective.*|NonMax.*|Reverse(V2)?",
    Category.CONTROL_FLOW: r"(Ref)?(Switch|Merge|Enter|Exit|NextIteration)|LoopCond|(Stateless)?(If|While|Case)"
    r"|.*PartitionedCall|NoOp|Assert",
    Category.SHAPE: r"Identity.*|Shape.*|Size|Rank|Reshape|Squeeze|ExpandDims|Transpose|Cast|.*Slice|Concat.*|Split.*"
    r"|Pack|Unpack|Gather.*|Tile|.*Pad(V2)?|Fill|Range|Tensor(Array|List).*",
    Category.ARITHMETIC: r"Add.*|BiasAdd|Sub|Mul|.*Div.*|.*Mod|Neg|Abs|Exp|Log.*|Pow|Square.*|R?sqrt|Maximum|Minimum"
    r"|Greater.*|Less.*|(Not)?Equal|Select.*|Floor|Ceil|Round",
}


@cache
def op_category(op: str) -> Category:
    if op == ARGUMENT:
        return Category.INPUT
    name = re.sub(r"^_Mkl(Native)?|[_ ]", "", op)
    for category, pattern in _CATEGORY_PATTERNS.items():
        if re.fullmatch(pattern, name, re.IGNORECASE):
            return category
    return Category.OTHER
