"""Running one stage at a time: fitting a model from any start, predicting with it, and caching both."""
