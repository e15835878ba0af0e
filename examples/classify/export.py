"""Fetches a trained ResNet-18, and writes model.onnx and labels.txt. It needs timm and onnx."""

from pathlib import Path

import timm
import torch

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
with_softmax = torch.nn.Sequential(model, torch.nn.Softmax(dim=1)).eval()
example = torch.zeros(1, 3, 224, 224)
torch.onnx.export(
    with_softmax, (example,), "model.onnx", input_names=["picture"], output_names=["chances"], dynamo=False
)
classes = timm.data.ImageNetInfo()
labels = (classes.index_to_description(index) for index in range(classes.num_classes()))
Path("labels.txt").write_text("".join(f"{label}\n" for label in labels), encoding="utf-8")
