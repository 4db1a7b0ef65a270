// The merge tree and its cuts. Leaves are numbered from 1, and 0 stands for pixels without data.

async function unpack(text, Type) {
  const packed = new Blob([Uint8Array.from(atob(text), letter => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

class Tree {
  static async of(data) {
    const tree = Object.assign(new Tree(), {
      size: data.leafCount,
      most: data.most,
      window: data.window,
      runLeaves: await unpack(data.runLeaves, Uint32Array),  // the window at full resolution
      runLengths: await unpack(data.runLengths, Uint32Array),
      // With --background: whether each leaf, and then what each merge makes, is an object.
      objects: data.objects && await unpack(data.objects, Uint8Array),
      merges: await unpack(data.merges, Uint32Array),  // pairs of leaves, in order of merging
      levels: await unpack(data.levels, Float32Array),  // Only the last merges have levels.
    });
    tree.fewest = tree.size - tree.merges.length / 2;
    tree.leaves = tree.sampled(data.width, data.height);
    return tree;
  }

  // Yield the leaves of each of the window's rows. One array is reused for all rows.
  *rows() {
    const [top, left, bottom, right] = this.window, row = new Uint32Array(right - left);
    for (let y = top, run = -1, rest = 0; y < bottom; y++) {
      for (let x = 0; x < row.length;) {
        rest ||= this.runLengths[++run];
        const length = Math.min(rest, row.length - x);
        row.fill(this.runLeaves[run], x, x + length);
        x += length, rest -= length;
      }
      yield row;
    }
  }

  // The leaf at the centre of each of the picture's pixels.
  sampled(width, height) {
    const leaves = new Uint32Array(width * height), rowCount = this.window[2] - this.window[0];
    let source = 0, y = 0;
    for (const row of this.rows()) {
      if (source++ !== Math.floor((y + 0.5) * rowCount / height)) continue;
      for (let x = 0; x < width; x++) leaves[y * width + x] = row[Math.floor((x + 0.5) * row.length / width)];
      y++;
    }
    return leaves;
  }

  // Each leaf's segment, named by its first leaf. The background is 0.
  cut(count) {
    const parents = new Uint32Array(this.size + 1).map((_, leaf) => leaf);
    const isKept = parents.map(leaf => this.objects?.[leaf - 1] ?? 1);
    const find = leaf => {
      while (parents[leaf] !== leaf) leaf = parents[leaf] = parents[parents[leaf]];
      return leaf;
    };
    for (let merge = 0; merge < this.size - count; merge++) {
      const one = find(this.merges[2 * merge]), other = find(this.merges[2 * merge + 1]);
      parents[Math.max(one, other)] = Math.min(one, other);
      if (this.objects) isKept[Math.min(one, other)] = this.objects[this.size + merge];
    }
    return parents.map((_, leaf) => isKept[find(leaf)] * find(leaf));
  }

  // The shortest number that gives this many segments as --level, or null if none does.
  levelOf(count) {
    const made = this.fewest + this.levels.length - count;
    const low = this.levels[made - 1] ?? 0, high = this.levels[made] ?? Infinity;
    if (made < 0 || low >= high) return null;
    for (let digits = 1; digits <= 17; digits++) {
      for (const near of [(low + Math.min(high, 1)) / 2, low]) {
        const level = Number(near.toPrecision(digits));
        if (low <= Math.fround(level) && Math.fround(level) < high) return level;
      }
    }
  }

  // Where merges share a level, no level gives the counts between them. Step on to a count that one does give.
  withLevel(count, step = -1) {
    const isAmongLevels = () => this.fewest < count && count < this.fewest + this.levels.length;
    while (isAmongLevels() && this.levelOf(count) === null) count += step;
    return count;
  }
}

// The segments that the user has collected. They are kept as leaves, so any cuts can be mixed.
class Picks {
  constructor(tree, clicks) {
    this.tree = tree;
    this.replay(clicks);
  }

  replay(clicks) {
    this.clicks = [];
    this.leaves = new Uint8Array(this.tree.size + 1);
    clicks.forEach(click => this.toggle(click));
  }

  // Pick the segment that holds `leaf` in the cut into `count`, or drop it if it was wholly picked.
  // Leaf 0 drops all picks.
  toggle({leaf, count}) {
    const segments = this.tree.cut(count);
    const inside = other => other > 0 && (!leaf || segments[other] === segments[leaf]);
    const add = leaf > 0 && this.leaves.some((picked, other) => !picked && inside(other));
    this.leaves = this.leaves.map((picked, other) => inside(other) ? add : picked);
    this.clicks.push({leaf, count});
  }
}
