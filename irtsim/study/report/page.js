// Shared by the page_*.js files, which page.py joins into one module.
// Users' text reaches the page only through textContent, or DataTables' escaping.

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createButton(text, onclick) {
  return createElement("button", { type: "button", onclick }, text);
}

function downloadUrl(fileName, url) {
  createElement("a", { download: fileName, href: url }).click();
}

const darkScheme = matchMedia("screen and (prefers-color-scheme: dark)");
darkScheme.onchange = () => document.documentElement.classList.toggle("dark", darkScheme.matches);
darkScheme.onchange();

// Keep the first `count` columns of `table` in view while `scroller` scrolls sideways.
function pinColumns(scroller, table, count) {
  const headings = [...table.tHead.lastElementChild.cells].slice(0, count);
  let offset = 0;
  const offsets = headings.map((heading) => {
    const left = offset;
    offset += heading.getBoundingClientRect().width;
    return left;
  });
  // A cell that receives the keyboard focus must not scroll under the pinned columns.
  scroller.style.scrollPaddingLeft = `${offset}px`;
  for (const row of table.rows) {
    [...row.cells].forEach((cell, index) => {
      const isPinned = index < count && cell.colSpan === 1;
      cell.classList.toggle("pinned", isPinned);
      cell.style.left = isPinned ? `${offsets[index]}px` : "";
    });
  }
}

// Call `callback` whenever the width of `element` changes, except to 0 (folded).
function observeWidth(element, callback) {
  let previousWidth = 0;
  new ResizeObserver(() => {
    const width = element.offsetWidth;
    if (width && width !== previousWidth) requestAnimationFrame(callback);
    previousWidth = width;
  }).observe(element);
}
