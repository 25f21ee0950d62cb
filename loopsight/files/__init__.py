"""Trace files in, and exports out."""

from loopsight.files.reader import FileReader
from loopsight.files.transfer import Imported, Progress, export_run, export_store, import_files

__all__ = ["FileReader", "Imported", "Progress", "export_run", "export_store", "import_files"]
