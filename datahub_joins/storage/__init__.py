"""List and open files, on a disk or in a cloud store."""
