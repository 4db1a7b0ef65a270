// The image in the chosen bands and contrast, at the resolution that the page holds.

const rgba = (red, green, blue, alpha = 255) => red | green << 8 | blue << 16 | alpha << 24;

function canvasOf(pixels, width, height) {
  const canvas = Object.assign(document.createElement("canvas"), {width, height});
  const bytes = new Uint8ClampedArray(pixels.buffer);
  canvas.getContext("2d").putImageData(new ImageData(bytes, width, height), 0, 0);
  return canvas;
}

class Picture {
  constructor({width, height, bands, opacity}, tree) {
    Object.assign(this, {width, height, bands, opacity, tree});
  }

  // Decode a band's grey picture, when it is first shown.
  async load(band) {
    const {width, height} = this;
    if (!band || band.pixels) return;
    const image = Object.assign(new Image(), {src: band.picture});
    await image.decode();
    const context = new OffscreenCanvas(width, height).getContext("2d");
    context.drawImage(image, 0, 0);
    const bytes = context.getImageData(0, 0, width, height).data;
    band.pixels = new Uint8Array(width * height).map((_, at) => bytes[4 * at]);
  }

  // Show three loaded bands, with these of their 256 greys as black and white.
  compose(indices, black, white) {
    const [red, green, blue] = indices.map(index => this.bands[index].pixels);
    const tones = new Uint8ClampedArray(256).map((_, grey) => 255 * (grey - black) / (white - black));
    const {leaves, size} = this.tree, alpha = this.opacity?.pixels;
    const pixels = this.pixels = new Uint32Array(leaves.length);
    const sums = this.sums = new Float64Array(4 * (size + 1));  // for each leaf: r, g, b and pixels
    for (let at = 0; at < leaves.length; at++) {
      if (!leaves[at]) continue;
      const r = tones[red[at]], g = tones[green[at]], b = tones[blue[at]], row = 4 * leaves[at];
      pixels[at] = rgba(r, g, b, alpha?.[at]);
      sums[row] += r, sums[row + 1] += g, sums[row + 2] += b, sums[row + 3]++;
    }
    this.canvas = canvasOf(pixels, this.width, this.height);
  }

  // For each leaf, the mean colour of its segment.
  meanColours(segments) {
    const sums = new Float64Array(this.sums.length);
    this.sums.forEach((sum, at) => { sums[4 * segments[at >> 2] + (at & 3)] += sum; });
    const mean = (segment, channel) => Math.round(sums[4 * segment + channel] / sums[4 * segment + 3]);
    return segments.map(segment => segment && rgba(mean(segment, 0), mean(segment, 1), mean(segment, 2)));
  }

  area(picked) {
    return picked.reduce((total, isPicked, leaf) => total + isPicked * this.sums[4 * leaf + 3], 0);
  }

  // A PNG of the whole image at full resolution, white where it is picked, which --mask takes.
  mask(picked, [height, width]) {
    const [top, left, bottom] = this.tree.window, rows = this.tree.rows();
    const colours = new Uint32Array(picked).map(isPicked => isPicked ? rgba(255, 255, 255) : rgba(0, 0, 0));
    return png(width, height, y => {
      const row = new Uint32Array(width).fill(rgba(0, 0, 0));
      if (top <= y && y < bottom) rows.next().value.forEach((leaf, x) => { row[left + x] = colours[leaf]; });
      return row;
    });
  }

  // A PNG of the picked pixels as they are shown, cropped to them, and transparent around them.
  cutOut(picked) {
    const {width, height, pixels, tree: {leaves}} = this;
    let top = height, left = width, bottom = 0, right = 0;
    for (let y = 0, at = 0; y < height; y++) {
      for (let x = 0; x < width; x++, at++) {
        if (!picked[leaves[at]]) continue;
        top = Math.min(top, y), left = Math.min(left, x), bottom = y + 1, right = Math.max(right, x + 1);
      }
    }
    return png(right - left, bottom - top, y => {
      const start = (top + y) * width + left;
      return pixels.slice(start, start + right - left).map((pixel, x) => picked[leaves[start + x]] && pixel);
    });
  }
}
