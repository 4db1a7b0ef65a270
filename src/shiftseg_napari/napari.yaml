name: shiftseg
display_name: shiftseg
categories: [Segmentation, Image Processing, Measurement]
contributions:
  commands:
    - id: shiftseg.panel
      title: Segment, classify, smooth and measure
      python_name: shiftseg_napari.panel:Panel
    - id: shiftseg.read
      title: Open an image with its channels and scale
      python_name: shiftseg_napari.reading:reader_for
  readers:
    - command: shiftseg.read
      accepts_directories: true
      filename_patterns: [
        "*.avif", "*.bmp", "*.btf", "*.czi", "*.dcm", "*.dicom", "*.gif", "*.heic", "*.heif",
        "*.hif", "*.ima", "*.img", "*.j2k", "*.jfif", "*.jp2", "*.jpe", "*.jpeg", "*.jpg", "*.jxl",
        "*.lif", "*.lsm", "*.mrc", "*.mrcs", "*.nd2", "*.ndpi", "*.nhdr", "*.nii", "*.nii.gz",
        "*.npy", "*.nrrd", "*.pbm", "*.pgm", "*.png", "*.pnm", "*.ppm", "*.qptiff", "*.rec",
        "*.scn", "*.stk", "*.svs", "*.tga", "*.tif", "*.tiff", "*.vrt", "*.webp", "*.zarr"
      ]
  widgets:
    - command: shiftseg.panel
      display_name: Segment
