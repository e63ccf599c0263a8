"""Files that only give pairs. They are streamed, so they may be of any size."""
