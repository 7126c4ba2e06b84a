"""The ops that are allowed to run. A graph is a program, so ops that can reach files, sockets or Python are excluded.

An op's "stateful" flag cannot be used for this, because TensorFlow marks ReadFile, MatchingFiles, ImmutableConst and
Abort as stateless.
"""

import re
from functools import cache

from tfexplore import protos
from tfexplore.graph import op_types

_OP_PATTERNS = """
    # Structure
    Const Identity IdentityN Snapshot StopGradient PreventGradient NoOp Assert CheckNumerics EnsureShape
    Placeholder PlaceholderWithDefault ToBool (Ref)?(Switch|Merge|Enter|Exit|NextIteration|Identity)
    LoopCond ControlTrigger _SwitchN (Stateless)?(If|While|Case) (Stateful)?PartitionedCall
    TensorArray(Read|Write|Gather|Scatter|Size|Concat|Split|Grad|Close)? (Empty)?TensorList\\w*
    Stack(Push|Pop|Close)? Optional(None|FromValue|GetValue|HasValue) FakeParam

    # Arithmetic
    Add AddN Sub Mul MulNoNan (Real|Floor|Truncate)?Div DivNoNan (Floor|Truncate)?Mod Neg Abs Sign Square
    SquaredDifference R?[sS]qrt Pow Exp Expm1 Log Log1p Reciprocal Inv Maximum Minimum ClipByValue Floor
    Ceil Round Rint A?(Sin|Cos|Tan|sin|cos|tan)h? Atan2 Erfc? Erfinv Lgamma Digamma Xlogy Xlog1py Xdivy
    Is(Nan|Inf|Finite) (Not|Approximate)?Equal (Less|Greater)(Equal)? Logical(And|Or|Not) Select Cast
    Bitcast Bitwise(And|Or|Xor) Invert (Left|Right)Shift Complex ComplexAbs Real Imag Conj Angle
    I?R?FFT([23]D)? Sum Mean Prod Max Min All Any Arg(Max|Min) Cumsum Cumprod EuclideanNorm Bincount
    DenseBincount HistogramFixedWidth Bucketize (Unsorted|Sparse)?Segment(Sum|Mean|Max|Min|Prod|SqrtN)
    (Batch|Sparse)?MatMul SparseTensorDenseMatMul Einsum Cross Cholesky Qr Svd SelfAdjointEig
    Matrix(Inverse|Solve|TriangularSolve|Determinant|Diag|DiagPart|SetDiag|BandPart)
    Matrix(SolveLs|SquareRoot|Logarithm) LogMatrixDeterminant Lu Eig Tridiagonal(Solve|MatMul) I?R?FFTND
    BandedTriangularSolve AccumulateN Bessel[IJKY][01]e? Betainc Igammac? Polygamma Zeta Ndtri Dawsn Expint
    Fresnel(Sin|Cos) Spence NextAfter PopulationCount CumulativeLogsumexp IsotonicRegression NthElement
    ApproxTopK NearestNeighbors SparseSegment(Sum|Mean|SqrtN)WithNumSegments

    # Arrays
    Shape ShapeN Size Rank Reshape Squeeze ExpandDims (Conjugate)?Transpose InvertPermutation Slice
    StridedSlice Concat ConcatOffset SplitV? Pack Unpack Gather GatherNd ScatterNd Tile (Mirror)?Pad Fill
    TensorScatter(Update|Add|Sub|Max|Min) TensorStridedSliceUpdate (Zeros|Ones)Like Range LinSpace Reverse
    ReverseSequence Roll Where OneHot Unique UniqueWithCounts ListDiff TopK InTopK Diag DiagPart
    Broadcast(To|Args|GradientArgs) Dynamic(Stitch|Partition) SparseToDense SparseReshape SparseFillEmptyRows
    (SpaceToBatch|BatchToSpace)(ND)? SpaceToDepth DepthToSpace (Lower|Upper)Bound UnravelIndex
    HostConst GuaranteeConst DeepCopy Empty Inplace(Add|Sub|Update) ParallelDynamicStitch ParallelConcat
    DataFormat(DimMap|VecPermute) ExtractVolumePatches ScatterNdNonAliasingAdd Fingerprint

    # Ragged and sparse
    RaggedTensor(To|From)Variant RaggedTensorTo(Tensor|Sparse) Ragged(Range|Gather|Cross|FillEmptyRows)
    (Ragged|Sparse)Bincount (Dense|Ragged|Sparse)CountSparseOutput SetSize EditDistance
    (DenseToDense|DenseToSparse|SparseToSparse)SetOperation (Serialize|Deserialize)(Many)?Sparse
    Sparse(Add|Concat|Cross|CrossHashed|Reorder|Slice|Softmax|Split|TensorDenseAdd) SparseDenseCwise(Add|Div|Mul)
    SparseReduce(Max|Sum)(Sparse)? SparseSparse(Maximum|Minimum)

    # Strings
    Substr String(Join|Length|ToNumber|Split|Format|Lower|Upper|Strip|NGrams) StringToHashBucket(Fast|Strong)?
    AsString ReduceJoin UnsortedSegmentJoin (Static)?Regex(FullMatch|Replace) EncodeBase64 Decode(CSV|PaddedRaw)
    Unicode(Decode|DecodeWithOffsets|Encode|Script|Transcode) Parse(Single)?(Sequence)?Example
    (Parse|Serialize)Tensor

    # Tables in memory
    (Anonymous)?(Mutable(Dense)?)?HashTable(OfTensors)? InitializeTable
    LookupTable(Find|Size|Import|Export|Insert|Remove) EmptyTensorMap
    TensorMap(Insert|Lookup|Erase|HasKey|Size|StackKeys)

    # Audio
    (Decode|Encode)Wav AudioSpectrogram Mfcc

    # Images
    Resize(Area|Bicubic|Bilinear|NearestNeighbor) ScaleAndTranslate CropAndResize ExtractGlimpse
    Adjust(Contrast|Contrastv2|Hue|Saturation) RGBToHSV HSVToRGB ImageProjectiveTransform ExtractImagePatches
    Decode(Jpeg|Png|Gif|Bmp|WebP|Jxl|Image|Raw|Base64|AndCropJpeg) ExtractJpegShape Encode(Jpeg|Png)
    EncodeJpegVariableQuality DrawBoundingBoxes (Combined)?NonMaxSuppression StatelessRandomGet\\w+
    NonMaxSuppressionWithOverlaps GenerateBoundingBoxProposals CropAndResizeGrad(Boxes|Image)

    # Networks
    Conv([23]D)? Conv[23]DBackprop(Input|Filter) DepthwiseConv2dNative(Backprop(Input|Filter))? BiasAdd
    Dilation2D (Max|Avg)Pool(3D)? MaxPoolWithArgmax FusedBatchNorm BatchNormWithGlobalNormalization LRN
    Relu6? LeakyRelu Elu Selu Sigmoid Softplus Softsign (Log)?Softmax (Sparse)?SoftmaxCrossEntropyWithLogits
    L2Loss CTC(Loss|GreedyDecoder|BeamSearchDecoder) (LSTM|GRU)BlockCell BlockLSTM Fused(ResizeAnd)?PadConv2D
    Quantize Dequantize Requantize RequantizationRange QuantizeAndDequantize QuantizeDownAndShrinkRange
    Quantized\\w+ FakeQuantWithMinMax(Args|Vars|VarsPerChannel)(Gradient)?
    Uniform(Quantize|Dequantize|Requantize) UniformQuantized\\w+ RequantizePerChannel
    RequantizationRangePerChannel Dilation2DBackprop(Input|Filter) MaxPoolGradWithArgmax

    # Variables
    Variable VarHandleOp ReadVariableOp VariableShape Assign(Add|Sub)?(VariableOp)? IsVariableInitialized
    VarIsInitializedOp DisableCopyOnRead Resource(Gather|GatherNd|StridedSliceAssign) RngReadAndSkip
    (Resource)?Scatter(Nd)?(Add|Sub|Mul|Div|Min|Max|Update) (Resource)?(Sparse)?Apply\\w+
"""
_ALLOWED = re.compile(rf"(?:{'|'.join(re.sub('#.*', '', _OP_PATTERNS).split())})(?:Grad)?(?:V\d)?")


@cache
def refusal(op: str) -> str | None:
    """Return why an op cannot run, as a phrase that follows the op's name, or None if the op can run."""
    if op == op_types.CALLBACK_RESULT:
        return None
    if op == op_types.MISSING:
        return "refers to a node or an input that is not in the file"
    if op not in protos.op_definitions():
        return "is unknown to this TensorFlow version (it may come from tf.contrib, an add-on or another framework)"
    if op in op_types.PYTHON_CALLBACKS:
        return "calls Python code that is not in the file"
    if not (_ALLOWED.fullmatch(op) or op in op_types.RANDOM_OPS):
        return "is not on the list of allowed ops, which prevents a graph from accessing files or the network"
    return None
