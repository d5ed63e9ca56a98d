"""From what an extractor gives to raw scores: transforms, back ends, and how they treat gender."""
