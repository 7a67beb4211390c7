"""Find and decode files, buffers and notebook cells."""
