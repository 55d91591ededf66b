"""Turn rows of text cells into columns of numbers, whatever file they came from."""
