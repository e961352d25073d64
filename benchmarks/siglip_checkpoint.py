"""How well each SigLIP checkpoint matches Multi30k's validation photos with their captions.

Usage: python benchmarks/siglip_checkpoint.py MULTI30K_FOLDER

vlmt uses SigLIP 2, which is a little better here than SigLIP, and twice the download.
"""

import sys
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image

from vlmt.evaluation.multi30k import photo_paths, read_splits

CHECKPOINTS = ("google/siglip-base-patch16-224", "google/siglip2-base-patch16-224")


@torch.inference_mode()
def main(folder: Path) -> None:
    split, paths = next(each for each in read_splits(folder, "en", "de") if each.name == "val"), photo_paths(folder, [])
    pairs = [
        (paths[name], text.lower()) for name, text in zip(split.images, split.sources, strict=True) if name in paths
    ]
    print(f"| Checkpoint | Download | Captions found, of {len(pairs)} | Photos found |\n|---|---|---|---|")
    for name in CHECKPOINTS:
        model, processor = (
            transformers.AutoModel.from_pretrained(name),
            transformers.AutoProcessor.from_pretrained(name),
        )
        photos, texts = [], []
        for path, text in pairs:
            image = Image.open(path).convert("RGB")
            inputs = processor(text=[text], images=image, padding="max_length", max_length=64, return_tensors="pt")
            found = model(**inputs)
            photos.append(found.image_embeds)
            texts.append(found.text_embeds)
        cosines = torch.cat(photos) @ torch.cat(texts).T
        right = [(cosines.argmax(axis) == torch.arange(len(pairs))).sum().item() for axis in (1, 0)]
        size = Path(hf_hub_download(name, "model.safetensors")).stat().st_size
        print(f"| `{name}` | {size / 1e6:,.0f} MB | {right[0]} | {right[1]} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
