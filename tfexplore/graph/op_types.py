"""Sets and categories of op types that more than one module uses."""

import re
from enum import StrEnum
from functools import cache


class OpSet:
    """The op types that a regular expression matches in full. Use `in` to test a type and `|` to combine sets."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._match = cache(re.compile(pattern).fullmatch)

    def __contains__(self, op: object) -> bool:
        return isinstance(op, str) and self._match(op) is not None

    def __or__(self, other: "OpSet") -> "OpSet":
        return OpSet(f"{self.pattern}|{other.pattern}")


# Op types that tfexplore defines, to represent things that have no node in the file.
ARGUMENT = "_Arg"  # An argument of a function.
RESULTS = "_Retval"  # Reads the results of a function or a signature.
FED = "_Fed"  # A node whose outputs the caller feeds.
CALLBACK_RESULT = "_CallbackResult"  # An output of a Python callback. It reads the input that it was made from.
MISSING = "_Missing"  # A node that is absent, or that lacks required inputs.

# Sources and destinations of values.
PLACEHOLDERS = OpSet(r"Placeholder(V2)?")
ARGUMENTS = PLACEHOLDERS | OpSet(ARGUMENT)
VARIABLES = OpSet(r"Variable(V2)?|VarHandleOp")
ASSIGNMENTS = OpSet(r"Assign(VariableOp)?")
TABLE_INITIALIZERS = OpSet(r"(InitializeTable|LookupTableImport)(V2)?")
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
ELEMENTWISE = SUMS | BOUNDS | OpSet(r"Mul|(Real)?Div")  # Either of the two operands may be the image.
ORDERINGS = OpSet(r"(Less|Greater)(Equal)?")
REDUCTIONS = OpSet(r"Mean|Sum|Max|Min")

# Arrays.
RESHAPES = OpSet(r"Reshape|ExpandDims|Squeeze|EnsureShape")
REPEATS = OpSet(r"BroadcastTo|Tile")
CONCATS = OpSet(r"Concat(V2)?")
JOINS = CONCATS | OpSet("Pack")
GATHERS = OpSet(r"Gather(V2|Nd)?")
# The values are stored after the row splits.
RAGGED_UNPACK, RAGGED_PACK = "RaggedTensorFromVariant", "RaggedTensorToVariant"
TENSOR_LISTS = OpSet(r"Tensor(Array|List).*")

# Images.
RESIZES = OpSet(r"Resize.*|ScaleAndTranslate")
PROJECTIVE_WARPS = OpSet(r".*ProjectiveTransform.*")
PADS = OpSet(r"(Mirror)?Pad(V2)?")

# Randomness.
# These ops sample random crop windows until one covers enough of the boxes.
CROP_SAMPLERS = OpSet(r"(Stateless)?SampleDistortedBoundingBox(V\d)?")
RANDOM_OPS = CROP_SAMPLERS | OpSet(
    r"(Stateless)?(Random(Uniform(Int|FullInt)?|StandardNormal|Normal|Shuffle|Gamma|Poisson)|Shuffle"
    r"|(Parameterized)?TruncatedNormal|Multinomial)(V\d)?"
)


class Distribution(StrEnum):
    """The distribution of a random op. Each value is the op's name without "Stateless", "Random" or a version."""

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
    """Return the distribution of a random op, or None for any other op."""
    return Distribution(re.sub(r"Stateless|Random|Standard|V\d$", "", op)) if op in RANDOM_OPS else None


class Category(StrEnum):
    """The kind of work that an op does."""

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


# These patterns are looser than the sets above, because they also classify the ops of TFLite, oneDNN, Caffe2 and ONNX.
# The first pattern that matches is used.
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
