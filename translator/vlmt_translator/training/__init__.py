"""Fine-tuning from the feature store."""
