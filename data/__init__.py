"""The bundled data files, installed as ``geoknn.data``."""
