epochs: 1
seed: 2
batch_tokens: 640
learning_rate: 3.0e-4
stand_ins: 2700
photo_repeats: 2
masking: {hide_sentences: 0.85, hide_visible: 0.4, hide_other: 0.0}
