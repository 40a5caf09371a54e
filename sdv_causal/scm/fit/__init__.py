"""From a frame and its graph to a trained model."""
