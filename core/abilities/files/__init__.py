"""Turn files into what a model can read, and keep the operator's folders indexed."""
