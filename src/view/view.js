// Draws each 3D view of the page. It needs no GPU: triangles are filled here, against a depth buffer.
// A frame is the first three rows of its 4 by 4 matrix, and lengths are in m.
"use strict";
const scene = JSON.parse(document.currentScript.dataset.scene);
const WORLD = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0];
const VERTEX_UNIT = 1e-4;
const LINK_COLOURS = [[140, 155, 175], [185, 195, 208]];
const PIECE_COLOURS = [[0, 114, 178], [86, 180, 233], [0, 158, 115], [120, 110, 200], [40, 140, 160]];
const ZONE_COLOURS = { out: [213, 60, 40], in: [0, 158, 115], slow: [230, 159, 0], watched: [0, 114, 178] };

const times = (a, b) =>
  a.map((_, n) => {
    const [row, column] = [n - (n % 4), n % 4];
    return a[row] * b[column] + a[row + 1] * b[4 + column] + a[row + 2] * b[8 + column] + (column == 3 ? a[n] : 0);
  });
const aboutZ = (angle, cos = Math.cos(angle), sin = Math.sin(angle)) => [cos, -sin, 0, 0, sin, cos, 0, 0, 0, 0, 1, 0];
const aboutX = (angle, cos = Math.cos(angle), sin = Math.sin(angle)) => [1, 0, 0, 0, 0, cos, -sin, 0, 0, sin, cos, 0];
const shift = (x, y, z) => [1, 0, 0, x, 0, 1, 0, y, 0, 0, 1, z];

// Each body's frame in the world, by its number.
function bodyFrames(pose) {
  const frames = [];
  for (const { number, parent, joint, ratio, slides, placement } of scene.bodies) {
    const q = ratio * pose[joint];
    frames[number] = times(times(frames[parent] ?? WORLD, placement), slides ? shift(0, 0, q) : aboutZ(q));
  }
  return frames;
}

// A picture that is seen along -z, with no perspective.
class Picture {
  constructor(width, height, scale) {
    Object.assign(this, { width, height, scale, image: new ImageData(width, height) });
    this.image.data.fill(255);
    this.depth = new Float32Array(width * height).fill(-Infinity);
  }

  // In pixels, for a surface's vertices in `frame`.
  project(vertices, frame) {
    const along = (row, [x, y, z]) =>
      this.scale * (VERTEX_UNIT * (frame[row] * x + frame[row + 1] * y + frame[row + 2] * z) + frame[row + 3]);
    return vertices.map((it) => [this.width / 2 + along(0, it), this.height / 2 - along(4, it), along(8, it)]);
  }

  // One that is not opaque hides nothing behind it.
  draw({ vertices, faces }, frame, colour, opacity = 1) {
    const [points, pixels] = [this.project(vertices, frame), this.image.data];
    for (const face of faces) {
      const [[x0, y0, z0], [x1, y1, z1], [x2, y2, z2]] = face.map((corner) => points[corner]);
      const [ux, uy, uz, vx, vy, vz] = [x1 - x0, y1 - y0, z1 - z0, x2 - x0, y2 - y0, z2 - z0];
      const [nx, ny, area] = [uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx];
      const light = 0.55 + (0.5 * Math.abs(0.8 * area - 0.35 * nx - 0.5 * ny)) / Math.hypot(nx, ny, area);
      const [left, right] = [Math.max(0, Math.ceil(Math.min(x0, x1, x2))), Math.min(this.width - 1, Math.max(x0, x1, x2))];
      const [top, bottom] = [Math.max(0, Math.ceil(Math.min(y0, y1, y2))), Math.min(this.height - 1, Math.max(y0, y1, y2))];
      for (let y = top; y <= bottom; y++) {
        for (let x = left; x <= right; x++) {
          const s = ((x - x0) * vy - (y - y0) * vx) / area;
          const t = ((y - y0) * ux - (x - x0) * uy) / area;
          const at = y * this.width + x;
          if (!(s >= 0 && t >= 0 && s + t <= 1 && z0 + s * uz + t * vz > this.depth[at])) continue;
          if (opacity == 1) this.depth[at] = z0 + s * uz + t * vz;
          for (let n = 0; n < 3; n++) pixels[4 * at + n] += opacity * (light * colour[n] - pixels[4 * at + n]);
        }
      }
    }
    return points;
  }
}

function show(view) {
  const all = (selector) => [...view.querySelectorAll(selector)];
  const [[canvas], [time], [play], sliders] = ["canvas", ".time", "button", ".joint"].map(all);
  const poses = time && JSON.parse(time.dataset.poses);
  const isShown = (layer) => view.querySelector(`[name=${layer}]`).checked;
  let [azimuth, elevation, zoom, playing] = [-0.55, 0.4, scene.zones.length ? 0.9 : 1.3, null];

  function draw() {
    const values = time ? poses[time.value] : sliders.map((slider) => Number(slider.value));
    all("output").forEach((output, n) => (output.textContent = values[n].toFixed(2)));
    const [frames, [x, y, z]] = [bodyFrames(time ? values.slice(1) : values), scene.centre];
    const camera = times(times(aboutX(elevation - Math.PI / 2), aboutZ(azimuth)), shift(-x, -y, -z - 0.2 * scene.reach));
    const picture = new Picture(canvas.width, canvas.height, (0.42 * zoom * canvas.height) / scene.reach);
    scene.shapes.forEach(({ body, arm, pieces }, index) => {
      const frame = times(camera, frames[body] ?? WORLD);
      if (isShown("pieces")) pieces.forEach((it, n) => picture.draw(it, frame, PIECE_COLOURS[(index + n) % 5]));
      if (isShown("arm")) arm.forEach((it) => picture.draw(it, frame, LINK_COLOURS[index % 2]));
    });
    const placed = [];
    all(".zone").forEach((label, n) => {
      const { rule, surface } = scene.zones[n];
      const points = isShown("zones") ? picture.draw(surface, camera, ZONE_COLOURS[rule], rule == "in" ? 0.04 : 0.14) : [];
      // A zone that holds the arm is named at a corner.
      const named = rule == "in" ? points.toSorted((a, b) => a[0] - b[0] + a[1] - b[1]).slice(0, 1) : points;
      let [left, top] = [canvas.width, canvas.height].map(
        (size, axis) => named.reduce((sum, point) => sum + point[axis], 0) / named.length / size,
      );
      while (placed.some(([x, y]) => Math.abs(x - left) < 0.1 && Math.abs(y - top) < 0.035)) top += 0.01;
      placed.push([left, top]);
      label.hidden = !(left > 0.03 && left < 0.97 && top > 0.03 && top < 1);
      Object.assign(label.style, { left: `${100 * left}%`, top: `${100 * top}%` });
    });
    canvas.getContext("2d").putImageData(picture.image, 0, 0);
  }

  // Plays in real time, from the start if it is at the end.
  function togglePlaying() {
    if (time.value == time.max) time.value = 0;
    playing = playing === null ? performance.now() / 1000 - poses[time.value][0] : null;
    const step = () => {
      const next = playing === null ? -1 : poses.findIndex(([t]) => t >= performance.now() / 1000 - playing);
      if (playing !== null) time.value = next < 0 ? time.max : next;
      if (next < 0) playing = null;
      else requestAnimationFrame(step);
      play.textContent = playing === null ? "Play" : "Pause";
      draw();
    };
    step();
  }

  view.addEventListener("input", draw);
  play?.addEventListener("click", togglePlaying);
  canvas.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
    if (!buttons) return;
    [azimuth, elevation] = [azimuth + movementX / 150, Math.max(-1.57, Math.min(1.57, elevation + movementY / 150))];
    draw();
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom = Math.max(0.2, Math.min(10, zoom * Math.exp(-event.deltaY / 600)));
    draw();
  });
  draw();
}

document.querySelectorAll(".view").forEach(show);
