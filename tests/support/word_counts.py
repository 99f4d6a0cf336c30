import zlib

import numpy as np

DIMENSIONS = 32


def count_words(batch):
    """An application's own embedder that has nothing in common with the default, and is quick to calibrate."""
    buckets = ([zlib.crc32(word.encode()) % DIMENSIONS for word in text.lower().split()] for text in batch)
    return [np.bincount(words, minlength=DIMENSIONS) + 0.01 for words in buckets]
