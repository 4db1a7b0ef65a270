name: shiftseg
display_name: shiftseg
categories: [Segmentation, Image Processing, Measurement]
contributions:
  commands:
    - id: shiftseg.panel
      title: Segment, smooth and measure
      python_name: shiftseg_napari.panel:Panel
  widgets:
    - command: shiftseg.panel
      display_name: Segment
