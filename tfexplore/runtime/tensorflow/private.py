"""Every private TensorFlow name that the runtime uses, with the feature that is lost without it."""

from tfexplore.utils.private_names import PrivateName

_FRAMEWORK = "tensorflow.python.framework"
_RUN_STEPS = "run the steps of a pipeline"

convert_variables = PrivateName(
    f"{_FRAMEWORK}.convert_to_constants:convert_variables_to_constants_from_session_graph", "freeze a graph"
)
optimize_graph = PrivateName("tensorflow.python.grappler.tf_optimizer:OptimizeGraph", "freeze a graph that has calls")
function_to_graph = PrivateName(f"{_FRAMEWORK}.function_def_to_graph:function_def_to_graph", "infer shapes in calls")
python_callbacks = PrivateName("tensorflow.python.ops.script_ops:_py_funcs", "run a pipeline's Python callbacks")

execute = PrivateName("tensorflow.python.pywrap_tfe:TFE_Py_Execute", _RUN_STEPS)
eager_context = PrivateName("tensorflow.python.eager.context:context", _RUN_STEPS)
eager_tensor = PrivateName(f"{_FRAMEWORK}.ops:EagerTensor", _RUN_STEPS)
op_definition = PrivateName(f"{_FRAMEWORK}.op_def_registry:get", _RUN_STEPS)
status_error = PrivateName("tensorflow.python.eager.core:_NotOkStatusException", _RUN_STEPS)

# Without the names below, tfexplore still works. It is only slower, or reports less.
is_onednn_enabled = PrivateName("tensorflow.python.util._pywrap_util_port:IsMklEnabled", "report whether oneDNN is on")
set_op_as_function = PrivateName("tensorflow.python.pywrap_tfe:TFE_ContextSetRunEagerOpAsFunction", "speed up ops")
numpy_view = PrivateName(f"{_FRAMEWORK}.ops:EagerTensor._numpy", "read a tensor without copying it")
create_op = PrivateName("tensorflow:Graph._create_op_internal", "compile a pipeline")
make_callable = PrivateName("tensorflow:compat.v1.Session._make_callable_from_options", "compile a pipeline")
callable_options = PrivateName("tensorflow.core.protobuf.config_pb2:CallableOptions", "compile a pipeline")
