"""Small Keras models that several tests save."""

import keras


def save_retrained_pair(folder, suffix):
    """Save two models that differ only in the kernel of the layer "logits". An empty suffix gives SavedModels."""
    layers = [keras.layers.Conv2D(4, 3, name="stem"), keras.layers.GlobalAveragePooling2D(name="pool")]
    model = keras.Sequential(
        [keras.Input((8, 8, 3), name="image"), *layers, keras.layers.Dense(2, name="logits")], name="net"
    )
    paths = [folder / f"{name}{suffix}" for name in ("before", "after")]
    for path in paths:
        if suffix:
            model.save(path)
        else:
            model.export(path, verbose=False)
        model.get_layer("logits").kernel.assign_add(keras.ops.ones((4, 2)))
    return paths
