"""Full-size random BUTD checkpoints, laid out from the ports' published key lists and not from our network."""

import pickle

import numpy as np

ANCHORS = "proposal_generator.anchor_generator.cell_anchors.0"
_STAGES = (("backbone.res2", 3, 64, 256), ("backbone.res3", 4, 256, 512), ("backbone.res4", 23, 512, 1024))


def random_weights(layout):
    """Scaled so that a signal survives 101 layers and regions get different labels, confidences and boxes."""
    rng = np.random.default_rng(7)
    weights = {}

    def uniform(low, high, *shape):
        return low + (high - low) * rng.random(shape, np.float32)

    def filters(gain, *shape):
        # Filters that sum to zero ignore what all places have in common, which would drown their differences.
        drawn = uniform(-1, 1, *shape)
        drawn -= drawn.mean(1, keepdims=True, dtype=np.float64).astype(np.float32)
        return drawn * np.float32(gain * (3 / drawn[0].size) ** 0.5)

    def conv(name, gain, outputs, inputs, side):
        weights[f"{name}.weight"] = filters(gain, outputs, inputs, side, side)
        weights[f"{name}.norm.weight"] = uniform(0.8, 1.2, outputs)
        weights[f"{name}.norm.bias"] = uniform(-0.02, 0.02, outputs)
        weights[f"{name}.norm.running_mean"] = uniform(-0.02, 0.02, outputs)
        weights[f"{name}.norm.running_var"] = uniform(0.8, 1.2, outputs)

    def head(name, gain, *shape):
        weights[f"{name}.weight"] = filters(gain, *shape)
        weights[f"{name}.bias"] = uniform(-0.05, 0.05, shape[0])

    conv("backbone.stem.conv1", 0.4, 64, 3, 7)
    for stage, blocks, inputs, outputs in (*_STAGES, ("roi_heads.res5", 3, 1024, 2048)):
        conv(f"{stage}.0.shortcut", 1.5, outputs, inputs, 1)
        for block in range(blocks):
            conv(f"{stage}.{block}.conv1", 1.5, outputs // 4, outputs if block else inputs, 1)
            conv(f"{stage}.{block}.conv2", 1.5, outputs // 4, outputs // 4, 3)
            conv(f"{stage}.{block}.conv3", 0.3, outputs, outputs // 4, 1)
    weights["roi_heads.res5.2.conv3.norm.bias"] -= 2  # mostly zero features, as real ones are

    caffe = layout == "milvlg"
    # Unlike either port's configured anchors, so that a loader that dropped them would be found out.
    sides = np.array([(size * wide, size / wide) for wide in (1.3, 1, 0.7) for size in (50, 110, 230, 410)])
    weights[ANCHORS] = np.hstack([6 - sides / 2, 6 + sides / 2]).round().astype(np.float32)
    head("proposal_generator.rpn_head.conv", 0.125, 512, 1024, 3, 3)
    head("proposal_generator.rpn_head.objectness_logits", 1, 24 if caffe else 12, 512, 1, 1)
    head("proposal_generator.rpn_head.anchor_deltas", 0.3, 48, 512, 1, 1)
    names = ("cls_embed", "attr_linear1", "attr_linear2") if caffe else ("cls_embedding", "fc_attr", "attr_score")
    embedding, hidden, attributes = (f"roi_heads.box_predictor.{name}" for name in names)
    head("roi_heads.box_predictor.cls_score", 7, 1601, 2048)
    background = 0 if caffe else 1600
    weights["roi_heads.box_predictor.cls_score.weight"][background] = 0
    weights["roi_heads.box_predictor.cls_score.bias"][background] = 16  # wins for some of the chosen regions
    head("roi_heads.box_predictor.bbox_pred", 0.8, 6404 if caffe else 6400, 2048)
    weights[f"{embedding}.weight"] = uniform(-4, 4, 1601, 256)
    head(hidden, 1.5, 512, 2304)
    head(attributes, 1.5, 401, 512)
    return weights


def save(layout, weights, folder):
    """Write the weights as that port publishes them."""
    if layout == "airsplay":
        path = folder / "faster_rcnn_from_caffe_attr.pkl"
        with path.open("wb") as file:
            pickle.dump({"model": weights, "__author__": "random"}, file, protocol=3)
        return path
    import torch

    tensors = {key: torch.from_numpy(value) for key, value in weights.items()}
    tensors |= {
        key.replace("running_var", "num_batches_tracked"): torch.tensor(0) for key in weights if "running_var" in key
    }
    path = folder / "bua-caffe-frcn-r101-k36.pth"
    torch.save({"model": tensors}, path, _use_new_zipfile_serialization=False)
    return path
