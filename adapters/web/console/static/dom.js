// Everything on a page is built here, from elements and text nodes. No string is parsed as markup.

/**
 * Builds an element, as in h("p.soft", { title: "x" }, "text", child). The tag is "div" if none is
 * given. Plain objects are attributes, and the rest are children.
 * @template {string} Spec
 * @param {Spec} spec
 * @param {...Child} children
 */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  append(element, [{ class: classes.join(" ") || null }, children]);
  return /** @type {ElementOf<Spec>} */ (element);
}

/** @param {string} tag @param {...Child} children */
export function svg(tag, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  append(element, children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  append(element, children);
}

/**
 * Finds an element that must exist.
 * @param {string} selector
 * @param {ParentNode} within
 */
export function find(selector, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`The page has no ${selector}.`);
  return element;
}

/** @param {Element} element @param {Child} child */
function append(element, child) {
  if (child === null || child === undefined || child === false || child === "") return;
  if (Array.isArray(child)) {
    for (const each of child) append(element, each);
  } else if (child instanceof Node) {
    element.append(child);
  } else if (typeof child === "object") {
    setAttributes(element, child);
  } else {
    element.append(String(child));
  }
}

/** @param {Element} element @param {Attributes} attributes */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, String(value));
    }
  }
}
