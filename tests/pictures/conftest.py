from example_photo import any_image, command, large_photo, photo  # noqa: F401
