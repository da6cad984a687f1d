// Buttons that take a figure or a wide table from the page into a manuscript.
const PNG_DPI = 300;
const METRES_PER_INCH = 0.0254;
const PNG_HEADER_BYTES = 33; // The signature and the IHDR chunk.

function computeCrc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

// A canvas records no resolution. Word sizes a picture by this pHYs chunk, and journals check it.
function buildResolutionChunk() {
  const chunk = new Uint8Array(21);
  const view = new DataView(chunk.buffer);
  const pixelsPerMetre = Math.round(PNG_DPI / METRES_PER_INCH);
  view.setUint32(0, 9); // Length of the data.
  chunk.set(new TextEncoder().encode("pHYs"), 4);
  view.setUint32(8, pixelsPerMetre);
  view.setUint32(12, pixelsPerMetre);
  view.setUint8(16, 1); // The unit is the metre.
  view.setUint32(17, computeCrc32(chunk.subarray(4, 17)));
  return chunk;
}

// Rasterise the SVG on request: an embedded PNG would be several times its size.
async function renderPng(image, { widthInches, heightInches }) {
  const canvas = createElement("canvas", {
    width: Math.round(PNG_DPI * widthInches),
    height: Math.round(PNG_DPI * heightInches),
  });
  await image.decode();
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  const png = await new Promise((resolve) => canvas.toBlob(resolve));
  const chunks = [
    png.slice(0, PNG_HEADER_BYTES),
    buildResolutionChunk(),
    png.slice(PNG_HEADER_BYTES),
  ];
  return URL.createObjectURL(new Blob(chunks, { type: "image/png" }));
}

for (const figure of document.querySelectorAll("figure.figure")) {
  const image = figure.querySelector("img");
  const dialog = document.getElementById("enlarged");
  const { stem, pdf } = figure.dataset;
  image.onclick = () => {
    Object.assign(dialog.querySelector("img"), { src: image.src, alt: image.alt });
    dialog.showModal();
  };
  const savePng = async () => downloadUrl(`${stem}.png`, await renderPng(image, figure.dataset));
  const buttons = [
    createButton("Enlarge", image.onclick),
    createButton("Save as PDF", () => downloadUrl(`${stem}.pdf`, pdf)),
    createButton("Save as PNG", savePng),
    createButton("Save as SVG", () => downloadUrl(`${stem}.svg`, image.src)),
  ];
  figure.append(createElement("div", { className: "tools" }, ...buttons));
}

for (const figure of document.querySelectorAll("figure.wide")) {
  const scroller = figure.querySelector(".scroll");
  const caption = figure.querySelector("figcaption");
  const note = figure.querySelector(".note");
  // Read before columns are pinned. Copying this markup leaves the page's colours behind.
  const html = `<p>${caption.innerHTML}</p>${scroller.innerHTML}${note.innerHTML}`;
  const copyButton = createButton("Copy for Word", () => {
    document.oncopy = (event) => {
      const texts = [caption, scroller, note].map((element) => element.innerText);
      event.clipboardData.setData("text/html", html);
      event.clipboardData.setData("text/plain", texts.join("\n"));
      event.preventDefault();
    };
    getSelection().selectAllChildren(scroller);
    document.execCommand("copy");
    document.oncopy = null;
  });
  figure.querySelector(".tools").prepend(copyButton);
  const labelCount = Number(figure.dataset.labelCount);
  observeWidth(figure, () => pinColumns(scroller, scroller.querySelector("table"), labelCount));
}
