"""``python -m geoknn``."""

from geoknn.cli import main

if __name__ == "__main__":
    main()
