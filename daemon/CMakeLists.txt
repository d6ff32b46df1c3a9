add_subdirectory(catalogue)
