"""Work that goes on while a run is recorded, in processes that cannot cost it a frame."""
