"""Exports a model with its own tool, and writes what that tool's decoding sees in a picture.

usage: write_real_exports.py NAME FOLDER

FOLDER gets model.onnx with the files that the tool puts beside it, picture.png and expected.json.
The picture has the model's own size, so that no resizer stands between the two results.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np

SAMPLES = Path("/usr/share/doc/opencv-doc/examples/data")
NAMES = {0: "Ann's cat", 1: 'a "b", c: d', 2: 'it\'s "Tür" \\'}
ULTRALYTICS = {
    "yolo11": ("yolo11n.yaml", {}),
    "yolo11_dynamic": ("yolo11n.yaml", {"dynamic": True}),
    "yolo26_end_to_end": ("yolo26n.yaml", {"nms": False}),
    "yolov8_nms": ("yolov8n.yaml", {"nms": True, "conf": 0.01}),
    "yolov8_segment": ("yolov8n-seg.yaml", {}),
    "yolo11_pose": ("yolo11n-pose.yaml", {}),
    "yolo11_classify": ("yolo11n-cls.yaml", {}),
    "ultralytics_rtdetr": ("rtdetr-l.yaml", {"opset": 17}),
}


def write_picture(width, height):
    pixels = cv2.resize(cv2.imread(str(SAMPLES / "messi5.jpg")), (width, height))
    cv2.imwrite("picture.png", pixels)
    return pixels[:, :, ::-1].copy()


def enliven(network, pixels):
    """An untrained network's signal dies out, unless its batch norms have seen a picture."""
    import torch

    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train()
            module.momentum = 1
            torch.nn.init.constant_(module.weight, 0.3)
    with torch.no_grad():
        network(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255)
    network.eval()


def best_objects(objects):
    """The best 4 to 12, down to the widest gap in their scores, and a threshold in that gap."""
    objects = sorted(objects, key=lambda one: -one["score"])
    scores = [one["score"] for one in objects]
    count = max(range(4, min(13, len(scores))), key=lambda n: scores[n - 1] - scores[n])
    return {"score": (scores[count - 1] + scores[count]) / 2, "objects": objects[:count]}


def export_ultralytics(name):
    import torch
    import ultralytics

    torch.manual_seed(1)
    design, options = ULTRALYTICS[name]
    tool = ultralytics.RTDETR if "rtdetr" in name else ultralytics.YOLO
    model = tool(design)
    size = (224, 224) if "rtdetr" in name or "classify" in name else (320, 224)
    head = model.model.model[-1]
    for key, weights in head.named_parameters():
        if "cv3" in key and key.endswith(".2.bias"):
            torch.nn.init.constant_(weights, -1)
    enliven(model.model.eval(), write_picture(*size))
    model.model.names.update({i: text for i, text in NAMES.items() if i in model.model.names})
    Path(model.export(format="onnx", imgsz=size[::-1], **options)).rename("model.onnx")

    exported = ultralytics.YOLO("model.onnx", task=model.task)
    predictor = model._smart_load("predictor")
    (result,) = exported.predict("picture.png", predictor=predictor, conf=0.01, imgsz=size[::-1])
    if result.probs is not None:
        top = zip(result.probs.top5, result.probs.top5conf.tolist(), strict=True)
        return {"classes": [{"label": result.names[i], "score": score} for i, score in top]}
    objects = []
    for i, (*box, score, class_id) in enumerate(result.boxes.data.tolist()):
        objects.append({"label": result.names[int(class_id)], "score": score, "box": box})
        if result.keypoints is not None:
            objects[-1]["points"] = result.keypoints.xy[i].flatten().tolist()
    return best_objects(objects)


def export_transformers(name):
    import torch
    import transformers as hub

    torch.manual_seed(1)
    if name == "detr":
        pixels = write_picture(416, 256)
        model = hub.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
        size = {"shortest_edge": 256, "longest_edge": 416}
        processor = hub.AutoImageProcessor.from_pretrained("facebook/detr-resnet-50", size=size)
    else:
        pixels = write_picture(224, 224)
        design = hub.RTDetrConfig if name == "rt_detr" else hub.DFineConfig
        config = design(id2label=NAMES, decoder_layers=2, num_queries=50)
        model = hub.AutoModelForObjectDetection.from_config(config).eval()
        for key, weights in model.named_parameters():
            if "class_embed" in key or "score_head" in key:
                torch.nn.init.normal_(weights, std=0.05)
        enliven(model, pixels)
        processor = hub.RTDetrImageProcessor(size={"height": 224, "width": 224})
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(".")
    processor.save_pretrained(".")

    class Heads(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, pixel_values):
            outputs = self.model(pixel_values)
            return outputs.logits, outputs.pred_boxes

    values = processor(images=pixels, return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        outputs = model(values)
        names = {"input_names": ["pixel_values"], "output_names": ["logits", "pred_boxes"]}
        heads = Heads().eval()
        torch.onnx.export(heads, (values,), "model.onnx", opset_version=17, dynamo=False, **names)
    (found,) = processor.post_process_object_detection(outputs, 0.01, [pixels.shape[:2]])
    rows = zip(*(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
    labels = model.config.id2label
    return best_objects({"label": labels[i], "score": s, "box": box} for i, s, box in rows)


def copy_rapidocr():
    """PaddleOCR's newest models, as that wheel ships them, on lines of drawn text."""
    import rapidocr

    for part in ("det", "cls", "rec"):
        (path,) = (Path(rapidocr.__file__).parent / "models").glob(f"*_{part}_*.onnx")
        shutil.copy(path, f"{part}.onnx")
    pixels = np.full((256, 704, 3), 235, np.uint8)
    for row, text in enumerate(["Lot 4711-B", "Best before 2031/05/17", "Keep dry & cool"]):
        cv2.putText(pixels, text, (30, 65 + 70 * row), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (20,) * 3, 2)
    cv2.imwrite("picture.png", pixels)
    return {"texts": list(rapidocr.RapidOCR()("picture.png").txts)}


def main(name, folder):
    os.chdir(folder)
    if name in ULTRALYTICS:
        expected = export_ultralytics(name)
    else:
        expected = copy_rapidocr() if name == "rapidocr" else export_transformers(name)
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main(*sys.argv[1:])
