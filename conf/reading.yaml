data: null  # a scan, a folder of scans or photos, a seed set, or a table of spectra
labels: null  # a sheet of labels, with a row for each scan or each seed; by default, class folders
label: null  # the column that holds the class; folder2 is the second level of folders
group: null  # the column whose values must not straddle a split; by default the scan
white: null  # the white reference of all scans, or none; by default found beside each scan
dark: null  # the dark reference, likewise
white_region: null  # a white panel in the scene: [top,bottom,left,right] in pixels, or auto for a strip
panel: null  # the white's own reflectance: a number (by default 1), or a sheet of wavelength and reflectance
wavelengths: null  # for cubes that lack them: a file, a list, or [first,last] for even steps
scale: null  # for calibrated cubes: the stored value of a reflectance of 1, such as 10000
variance: null  # find seeds in the variance image of a range of wavelengths, such as [641,780]
region: null  # take spectra from a square of this many pixels a side, at each seed's centre
min_area: null  # the least and greatest area of a seed in pixels; by default judged from each scan
max_area: null
split_touching: true  # split seeds that touch
expect: null  # the number of seeds that each scan must have
pixels: true  # keep the seeds' pixels, which image models and texture need
skip_bad: false  # go on without scans that cannot be read, and say so
jobs: -1  # tasks at once; -1 is one for each core
cluster: null  # the address of a Dask scheduler whose workers see the same files
