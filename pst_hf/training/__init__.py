"""A `Trainer` subclass for each kind of model that a run trains."""
