// The page's scripts are joined into one, in the order of index.html. Whatever comes from the
// server enters the page as text, and never as markup.

const byId = (id) => document.getElementById(id);

/** Creates an element. A string among its children becomes a text node, never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

function paint(canvas, bitmap) {
  canvas.width = bitmap.width;
  canvas.height = bitmap.height;
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
}

const figure = (number, decimals = 0) =>
  number.toLocaleString("en", {minimumFractionDigits: decimals, maximumFractionDigits: decimals});
