name: napari-nenomimo
display_name: Nenomimo
categories: [Annotation, IO, Segmentation]
contributions:
  commands:
    - id: napari-nenomimo.segment
      title: Segment
      python_name: nenomimo.plugin.segment.widget:SegmentWidget
    - id: napari-nenomimo.extract_roi
      title: Extract ROI
      python_name: nenomimo.plugin.roi.widget:RoiWidget
    - id: napari-nenomimo.compare
      title: Compare
      python_name: nenomimo.plugin.compare.widget:CompareWidget
    - id: napari-nenomimo.measure
      title: Measure
      python_name: nenomimo.plugin.measure.widget:MeasureWidget
    - id: napari-nenomimo.align
      title: Align
      python_name: nenomimo.plugin.align.widget:AlignWidget
    - id: napari-nenomimo.worklist
      title: Worklist
      python_name: nenomimo.plugin.worklist.widget:WorklistWidget
    - id: napari-nenomimo.planes
      title: Planes
      python_name: nenomimo.plugin.planes.widget:PlanesWidget
    - id: napari-nenomimo.annotate
      title: Annotate a folder
      python_name: nenomimo.plugin.annotate:open_desk
    - id: napari-nenomimo.open_scan
      title: Open scan...
      python_name: nenomimo.plugin.reader:open_scan
    - id: napari-nenomimo.open_folder
      title: Open DICOM folder...
      python_name: nenomimo.plugin.reader:open_folder
    - id: napari-nenomimo.read
      title: Read a scan
      python_name: nenomimo.plugin.reader:get_reader
    - id: napari-nenomimo.write_labels
      title: Save labels on their scan's grid
      python_name: nenomimo.plugin.writer:write_labels
    - id: napari-nenomimo.write_segments
      title: Save several Labels layers as one segmentation
      python_name: nenomimo.plugin.writer:write_segments
    - id: napari-nenomimo.write_image
      title: Save an image on its scan's grid
      python_name: nenomimo.plugin.writer:write_image
    - id: napari-nenomimo.sample_t1
      title: Brain phantom (T1)
      python_name: nenomimo.plugin.samples:healthy
    - id: napari-nenomimo.sample_tumour
      title: Head phantom with a tumour
      python_name: nenomimo.plugin.samples:with_tumour
  widgets:
    - command: napari-nenomimo.segment
      display_name: Segment
    - command: napari-nenomimo.extract_roi
      display_name: Extract ROI
    - command: napari-nenomimo.compare
      display_name: Compare
    - command: napari-nenomimo.measure
      display_name: Measure
    - command: napari-nenomimo.align
      display_name: Align
    - command: napari-nenomimo.worklist
      display_name: Worklist
    - command: napari-nenomimo.planes
      display_name: Planes
  readers:
    - command: napari-nenomimo.read
      filename_patterns: ["*.nii", "*.nii.gz", "*.nrrd", "*.nhdr", "*.hdr", "*.img", "*.mgz", "*.mgh", "*.mnc", "*.dcm", "*.ima"]
  writers:
    - command: napari-nenomimo.write_labels
      display_name: labels on the scan's grid
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii, .nrrd, .seg.nrrd, .tif, .tiff, .dcm]
    - command: napari-nenomimo.write_segments
      display_name: overlapping labels for 3D Slicer
      layer_types: ["labels{2,255}"]
      filename_extensions: [.seg.nrrd, .dcm]
    - command: napari-nenomimo.write_image
      display_name: image on the scan's grid
      layer_types: [image]
      filename_extensions: [.nii.gz, .nii, .nrrd, .tif, .tiff]
  sample_data:
    - command: napari-nenomimo.sample_t1
      key: phantom
      display_name: Brain phantom (T1)
    - command: napari-nenomimo.sample_tumour
      key: tumour
      display_name: Head phantom with a tumour (T1, T1 with contrast, FLAIR)
  menus:
    napari/file/io_utilities:
      - command: napari-nenomimo.open_scan
      - command: napari-nenomimo.open_folder
    napari/layers/segment:
      - command: napari-nenomimo.segment
    napari/layers/annotate:
      - command: napari-nenomimo.annotate
      - command: napari-nenomimo.extract_roi
    napari/layers/measure:
      - command: napari-nenomimo.measure
      - command: napari-nenomimo.compare
    napari/layers/register:
      - command: napari-nenomimo.align
