// The page's controls, and the commands that it offers.

const element = id => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const [windowTop, windowLeft, windowBottom, windowRight] = data.window;
// How many of the image's pixels one of the picture's stands for, along x and y.
const shrunk = [(windowRight - windowLeft) / data.width, (windowBottom - windowTop) / data.height];
const isReduced = Math.max(...shrunk) > 1;
const channels = ["red", "green", "blue"].map(element);

const tree = await Tree.of(data), {fewest, most} = tree;
const picture = new Picture(data, tree);
// The browser's history brings the user's work back after Back or a reload of the same page.
const kept = history.state?.page === data.id ? history.state : {count: data.start, clicks: []};
const picks = new Picks(tree, kept.clicks);
let view, count, segments, frame, showsOriginal = false;

function remember() {
  history.replaceState({page: data.id, count, clicks: picks.clicks}, "");
}

function redraw() {
  frame ??= requestAnimationFrame(() => {
    frame = null;
    const fills = element("means").checked ? picture.meanColours(segments) : new Uint32Array(segments.length);
    view.draw(!showsOriginal && {segments, fills, picked: picks.leaves, outlined: element("outlines").checked});
    element("zoom").textContent = `${Math.round(100 * view.scale / shrunk[0])}%`;
    const [x, y] = view.onScreen(view.cursor).map(place => place / devicePixelRatio);
    element("cursor").style.translate = `${x}px ${y}px`;
    showCommand();
  });
}

// Each cut gets a folder of its own, and --resume lets the same command run again.
function outputs(folder) {
  return `-o ${folder}/ --preview ${folder}/ --resume`;
}

function windowInView() {
  const edge = (axis, place, round) => [windowLeft, windowTop][axis]
    + round(clamp(view.inPicture(place, axis), 0, [data.width, data.height][axis]) * shrunk[axis]);
  return [edge(1, 0, Math.floor), edge(0, 0, Math.floor),
          edge(1, view.size[1], Math.round), edge(0, view.size[0], Math.round)];
}

// Why `shiftseg explore` would refuse this window, or null. Only a page of the whole image offers windows.
function refusalOf([top, left, bottom, right]) {
  if ((bottom - top) * (right - left) > data.mostWindowPixels) {
    return `Zoom in first: a page holds up to ${data.mostWindowPixels.toLocaleString("en")} pixels`;
  }
  const [first, stop] = [left, right].map(x => Math.round(x / shrunk[0]));
  for (let y = Math.round(top / shrunk[1]); y < Math.round(bottom / shrunk[1]); y++) {
    if (tree.leaves.subarray(y * data.width + first, y * data.width + stop).some(Boolean)) return null;
  }
  return "There is no data in view";
}

function showCommand() {
  const level = tree.levelOf(count), box = windowInView(), purpose = element("purpose").value;
  const byLevel = tree.objects || (purpose === "others" && level !== null);
  const [detail, folder] =
    byLevel ? [`--level ${level}`, `level-${level}`] : [`--n-segments ${count}`, `segments-${count}`];
  const shown = channels.map(select => data.bands[select.value].number);
  const refusal = purpose === "window" && refusalOf(box);
  const command = refusal || {
    this: `${data.command} ${detail} ${outputs(folder)}`,
    others: `${data.commandForOthers} ${detail} ${outputs(folder)}`,
    window: `${data.commandForWindow} ${detail} --show ${shown} --window ${box} `
      + `-o window-${count}-${box.join("-")}.html`,
  }[purpose];
  if (command === element("command").textContent) return;
  element("command").textContent = element("command").title = command;
  Object.assign(element("copy"), {textContent: "Copy", disabled: Boolean(refusal)});
}

// The slider is logarithmic: from 2 to 4 segments is as large a change as from 200 to 400.
function showCount(wanted) {
  count = clamp(Math.round(wanted) || fewest, fewest, most);
  segments = tree.cut(count);
  element("slider").value = Math.log(count / fewest) / Math.log(most / fewest) || 0;
  const found = tree.objects ? segments.filter((segment, leaf) => leaf && segment === leaf).length : count;
  element("slider").setAttribute("aria-valuetext", `${found} ${element("noun").textContent}`);
  element("count").value = found;
  const level = tree.levelOf(count);
  element("level").textContent = level === null ? "at no level" : `level ${level}`;
  redraw();
}

function showPicks() {
  const area = picture.area(picks.leaves);
  element("mask").disabled = element("cutout").disabled = element("clear").disabled = !area;
  element("undo").disabled = !picks.clicks.length;
  element("picked").textContent = area ? `${area.toLocaleString("en")} pixels picked` : "Nothing is picked";
  remember();
  redraw();
}

async function showBands() {
  const indices = channels.map(select => +select.value);
  await Promise.all([data.opacity, ...indices.map(index => data.bands[index])].map(band => picture.load(band)));
  if (channels.some((select, channel) => +select.value !== indices[channel])) return;  // The user chose again meanwhile.
  const black = +element("black").value, white = Math.max(+element("white").value, black + 1);
  picture.compose(indices, black, white);
  const ranges = [...new Set(indices)].map(index => {
    const {name, values} = data.bands[index];
    // Three digits of the range's width tell its ends apart, however far they are from 0.
    const decimals = clamp(2 - Math.floor(Math.log10(values[255] - values[0])), 0, 20);
    return `${name} ${values[black].toFixed(decimals)} to ${values[white].toFixed(decimals)}`;
  });
  element("contrast").textContent = `Showing ${ranges.join(", ")}`;
  if (view) redraw();
}

async function save(file, kind) {
  const href = URL.createObjectURL(await file);
  Object.assign(document.createElement("a"), {href, download: `${data.stem}.${kind}.png`}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function takeTypedCount() {
  if (!tree.objects) showCount(element("count").value);
  remember();
}

function describeExtent() {
  const [height, width] = data.shape;
  if (isReduced) return `${width}×${height}, shown at ${data.width}×${data.height}`;
  if (data.width * data.height === width * height) return `${width}×${height}`;
  return `Rows ${windowTop} to ${windowBottom} and columns ${windowLeft} to ${windowRight} of ${width}×${height}`;
}

document.title = `${data.name} - shiftseg`;
element("name").textContent = data.name;
element("extent").textContent = describeExtent();
if (!isReduced) element("purpose").querySelector("[value=window]").remove();
if (tree.objects) element("noun").textContent = "objects";
channels.forEach((select, channel) => {
  select.append(...data.bands.map(({name}, index) => new Option(name, index)));
  select.value = data.shown[channel % data.shown.length];
  select.onchange = showBands;
});
if (data.bands.length === 1) channels[0].closest("fieldset").style.display = "none";
await showBands();

view = new View(element("picture"), element("overlay"), picture, {
  onMove: redraw,
  onClick(leaf) {
    if (leaf) picks.toggle({leaf, count});
    showPicks();
  },
});
showCount(kept.count);
showPicks();

Object.assign(element("slider"), {
  oninput: event => showCount(tree.withLevel(Math.round(fewest * (most / fewest) ** event.target.value))),
  onchange: remember,
  onkeyup: remember,
  onkeydown(event) {
    const step = {ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1}[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    showCount(tree.objects ? tree.withLevel(count + step, step) : count + step);
  },
});
Object.assign(element("count"), tree.objects ? {readOnly: true} : {min: fewest, max: most, onchange: takeTypedCount});
element("outlines").onchange = element("means").onchange = redraw;
element("black").oninput = element("white").oninput = showBands;
element("original").onclick = () => {
  element("original").setAttribute("aria-pressed", showsOriginal = !showsOriginal);
  redraw();
};
onkeydown = event => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select"));
  if (isPlain && event.key.toLowerCase() === "o") element("original").click();
};
element("in").onclick = () => view.move(2);
element("out").onclick = () => view.move(1 / 2);
element("fit").onclick = () => view.move(0);
element("undo").onclick = () => { picks.replay(picks.clicks.slice(0, -1)); showPicks(); };
element("clear").onclick = () => { picks.toggle({leaf: 0, count}); showPicks(); };
element("mask").onclick = () => save(picture.mask(picks.leaves, data.shape), "mask");
element("cutout").onclick = () => save(picture.cutOut(picks.leaves), "cutout");
element("purpose").onchange = showCommand;
element("copy").onclick = async () => {
  // A tap can come before the count field's change event, and before the next redraw.
  takeTypedCount();
  showCommand();
  try {
    await navigator.clipboard.writeText(element("command").textContent);
    element("copy").textContent = "Copied ✓";
  } catch {
    getSelection().selectAllChildren(element("command"));
    element("copy").textContent = "Press Ctrl+C";
  }
};
