// The part of the picture that is on screen: zooming, panning and drawing.

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const MOST_ZOOM = 64, CLICK_SLACK = 5, KEY_STEP = 16;
// Outlines are yellow with a dark side, so that they show on any colour.
const LINE = rgba(255, 235, 0), SHADE = rgba(0, 0, 0, 170);
const PICKED = rgba(0, 200, 255, 100), PICKED_LINE = rgba(0, 255, 255);

class View {
  // Places on screen are in device pixels. `scale` is the width of a picture's pixel in those.
  constructor(under, over, picture, {onMove, onClick}) {
    Object.assign(this, {under, over, picture, onMove, onClick, zoom: 1});
    this.centre = [picture.width / 2, picture.height / 2];
    this.cursor = [...this.centre];  // where the keyboard picks, in the picture
    this.followPointers();
    this.followKeys();
    new ResizeObserver(() => this.resize()).observe(over);
    addEventListener("resize", () => this.resize());  // The observer misses a move to another display.
    this.resize();
  }

  resize() {
    const {width, height} = this.over.getBoundingClientRect();
    this.size = [width, height].map(side => Math.max(1, Math.round(side * devicePixelRatio)));
    this.fitted = Math.min(this.size[0] / this.picture.width, this.size[1] / this.picture.height);
    this.move(1);
  }

  get scale() {
    return this.zoom * this.fitted;
  }

  get middle() {
    return this.size.map(side => side / 2);
  }

  inPicture(place, axis) {
    return this.centre[axis] + (place - this.size[axis] / 2) / this.scale;
  }

  onScreen(place) {
    return place.map((each, axis) => (each - this.inPicture(0, axis)) * this.scale);
  }

  // Zoom by a factor, and bring what was at one place on screen to another.
  move(factor, from = this.middle, to = from) {
    const held = from.map((place, axis) => this.inPicture(place, axis));
    this.zoom = clamp(this.zoom * factor, 1, Math.max(1, MOST_ZOOM / this.fitted));
    this.centre = [this.picture.width, this.picture.height].map((side, axis) => {
      const reach = Math.min(this.size[axis] / this.scale, side) / 2;
      return clamp(held[axis] - (to[axis] - this.size[axis] / 2) / this.scale, reach, side - reach);
    });
    this.cursor = this.cursor.map((place, axis) =>
      clamp(place, this.inPicture(0, axis), this.inPicture(this.size[axis], axis)));
    this.onMove();
  }

  // Pick at a place in the picture.
  click(place) {
    const [x, y] = place.map(Math.floor), {width, height, tree} = this.picture;
    if (x < 0 || x >= width || y < 0 || y >= height) return;
    this.cursor = place;
    this.onClick(tree.leaves[y * width + x]);
  }

  followPointers() {
    const {over} = this, down = new Map();
    const placeOf = event => [event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio];
    const apart = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
    let travelled = 0;
    over.onpointerdown = event => {
      if (event.button) return;
      travelled = down.size ? Infinity : 0;
      down.set(event.pointerId, placeOf(event));
      over.setPointerCapture(event.pointerId);
    };
    over.onpointermove = event => {
      const from = down.get(event.pointerId), to = placeOf(event);
      if (!from) return;
      const other = [...down.values()].find(place => place !== from);
      down.set(event.pointerId, to);
      travelled += apart(from, to);
      this.move(other ? apart(to, other) / (apart(from, other) || 1) : 1, from, to);
    };
    over.onpointerup = event => {
      const isClick = down.delete(event.pointerId) && travelled < CLICK_SLACK * devicePixelRatio;
      if (isClick) this.click(placeOf(event).map((place, axis) => this.inPicture(place, axis)));
    };
    over.onpointercancel = event => down.delete(event.pointerId);
    over.onwheel = event => {
      event.preventDefault();
      // A pinch on a touchpad arrives as small turns of the wheel with Ctrl held.
      this.move(2 ** clamp(-event.deltaY / (event.ctrlKey ? 60 : 240), -0.5, 0.5), placeOf(event));
    };
  }

  followKeys() {
    // The view follows the cursor once that reaches its edge.
    const step = (axis, way) => event => {
      const length = event.shiftKey ? 1 : Math.max(1, KEY_STEP * devicePixelRatio / this.scale);
      const side = [this.picture.width, this.picture.height][axis];
      this.cursor[axis] = clamp(this.cursor[axis] + way * length, 0.5, side - 0.5);
      const from = this.onScreen(this.cursor);
      this.move(1, from, from.map((place, each) => clamp(place, KEY_STEP, this.size[each] - KEY_STEP)));
    };
    const zoom = factor => () => this.move(factor, this.onScreen(this.cursor));
    const pick = () => this.click(this.cursor);
    const actions = {
      ArrowLeft: step(0, -1), ArrowRight: step(0, 1), ArrowUp: step(1, -1), ArrowDown: step(1, 1),
      "+": zoom(2), "=": zoom(2), "-": zoom(1 / 2), Enter: pick, " ": pick,
    };
    this.over.onkeydown = event => {
      if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key](event);
    };
  }

  // `segments`, `fills` and `picked` have an entry for each leaf. Without them, only the picture shows.
  draw(marks) {
    const [width, height] = this.size, {scale} = this;
    for (const canvas of [this.under, this.over]) Object.assign(canvas, {width, height});
    const context = this.under.getContext("2d");
    // Enlarged pixels stay square, so that a boundary can be judged against them.
    Object.assign(context, {imageSmoothingEnabled: scale < 2, imageSmoothingQuality: "high"});
    context.setTransform(scale, 0, 0, scale, -this.inPicture(0, 0) * scale, -this.inPicture(0, 1) * scale);
    context.drawImage(this.picture.canvas, 0, 0);
    if (marks) this.drawMarks(marks);
  }

  // Outlines are found between the pixels of the screen, so they are unbroken at any zoom.
  drawMarks({segments, fills, picked, outlined}) {
    const sources = (axis, side) => new Int32Array(this.size[axis])
      .map((_, place) => Math.floor(this.inPicture(place + 0.5, axis)))
      .filter(source => 0 <= source && source < side);
    const {leaves} = this.picture.tree, stride = this.picture.width;
    const columns = sources(0, stride), rows = sources(1, this.picture.height);
    const width = columns.length, height = rows.length;
    if (!width || !height) return;
    // The lowest bit of a key says whether the pixel is picked.
    const keyOf = segments.map((segment, leaf) => 2 * segment * outlined + picked[leaf]);
    const colourOf = fills.map((fill, leaf) => picked[leaf] ? fill || PICKED : fill);
    const keys = new Uint32Array(width * height), pixels = new Uint32Array(width * height);
    for (let y = 0, at = 0; y < height; y++) {
      for (let x = 0; x < width; x++, at++) {
        const leaf = leaves[rows[y] * stride + columns[x]];
        keys[at] = keyOf[leaf], pixels[at] = colourOf[leaf];
      }
    }
    for (let y = 0, at = 0; y < height; y++) {
      for (let x = 0; x < width; x++, at++) {
        const here = keys[at];
        const right = x + 1 < width ? keys[at + 1] : here, below = y + 1 < height ? keys[at + width] : here;
        if (here !== right || here !== below) {
          pixels[at] = (here | right | below) & 1 ? PICKED_LINE : LINE;
        } else if ((x && here !== keys[at - 1]) || (y && here !== keys[at - width])) {
          pixels[at] = SHADE;
        }
      }
    }
    const [left, top] = [0, 1].map(axis => Math.max(0, Math.ceil(-this.inPicture(0.5, axis) * this.scale)));
    const drawn = new ImageData(new Uint8ClampedArray(pixels.buffer), width, height);
    this.over.getContext("2d").putImageData(drawn, left, top);
  }
}
