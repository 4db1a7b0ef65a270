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
      leaves: await unpack(data.leaves, Uint32Array),  // the leaf of each pixel
      merges: await unpack(data.merges, Uint32Array),  // pairs of leaves, in order of merging
      levels: await unpack(data.levels, Float32Array),  // those of the last merges, which have one
    });
    tree.fewest = tree.size - tree.merges.length / 2;
    return tree;
  }

  // Each leaf's segment, named by its first leaf.
  cut(count) {
    const parents = new Uint32Array(this.size + 1).map((_, leaf) => leaf);
    const find = leaf => {
      while (parents[leaf] !== leaf) leaf = parents[leaf] = parents[parents[leaf]];
      return leaf;
    };
    for (let merge = 0; merge < this.size - count; merge++) {
      const one = find(this.merges[2 * merge]), other = find(this.merges[2 * merge + 1]);
      parents[Math.max(one, other)] = Math.min(one, other);
    }
    return parents.map((_, leaf) => find(leaf));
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

  // Merges that share a level leave counts that no level gives. This is the next one that has one.
  withLevel(count) {
    while (count <= this.fewest + this.levels.length && this.levelOf(count) === null) count--;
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

  // Add the segment that holds a leaf in a cut, or drop it if all of it was there.
  toggle({leaf, count}) {
    const segments = this.tree.cut(count), inside = other => segments[other] === segments[leaf];
    const add = this.leaves.some((picked, other) => !picked && inside(other));
    this.leaves = this.leaves.map((picked, other) => inside(other) ? add : picked);
    this.clicks.push({leaf, count});
  }
}
