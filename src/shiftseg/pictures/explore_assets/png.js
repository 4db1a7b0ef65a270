// A PNG file, written row by row. A canvas would round translucent colours, and has a size limit.

const CRC_TABLE = new Uint32Array(256).map((_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ crc >>> 1 : crc >>> 1;
  return crc;
});

const bigEndian = number => [24, 16, 8, 0].map(shift => number >>> shift & 255);

function chunk(kind, bytes) {
  const parts = [new TextEncoder().encode(kind), new Uint8Array(bytes)];
  let crc = ~0;
  for (const part of parts) for (const byte of part) crc = CRC_TABLE[(crc ^ byte) & 255] ^ crc >>> 8;
  return new Blob([new Uint8Array(bigEndian(parts[1].length)), ...parts, new Uint8Array(bigEndian(~crc))]);
}

// `rowAt(y)` gives a row of `rgba` colours. It is called from the top down.
async function png(width, height, rowAt) {
  let y = 0;
  const rows = new ReadableStream({
    pull(stream) {
      const line = new Uint8Array(1 + 4 * width);  // Its first byte says that it is not filtered.
      line.set(new Uint8Array(rowAt(y).buffer), 1);
      stream.enqueue(line);
      if (++y === height) stream.close();
    },
  });
  const packed = await new Response(rows.pipeThrough(new CompressionStream("deflate"))).arrayBuffer();
  const signature = new Uint8Array([137, 80, 78, 71, 13, 10, 26, 10]), eightBitRgba = [8, 6, 0, 0, 0];
  const header = chunk("IHDR", [...bigEndian(width), ...bigEndian(height), ...eightBitRgba]);
  return new Blob([signature, header, chunk("IDAT", packed), chunk("IEND", [])], {type: "image/png"});
}
