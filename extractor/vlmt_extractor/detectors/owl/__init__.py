"""The default detector: OWL-ViT's boxes and classes, with SigLIP's features and attributes."""
