"""From past loans to a version: samples, models, reject inference, the gate and comparison."""
