epochs: 1
batch_tokens: 640
learning_rate: 5.0e-4
lora: {rank: 6, alpha: 12}
hints: true
own_hints: true
stand_ins: 1800
photo_repeats: 2
visual: {max_regions: 6, salient: true}
masking: {hide_sentences: 0.65, hide_visible: 0.45, hide_other: 0.0}
