"""The public interface. `digitnet` exports its names, and the commands call nothing else."""
