"""From files and arrays to images, and to other data on their grid."""
