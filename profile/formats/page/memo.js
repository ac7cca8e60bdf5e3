// Saves the page from repeating work, since every action renders all of it.

/**
 * @template {unknown[]} Inputs @template Result
 * @param {(...inputs: Inputs) => Result} compute
 * @returns {(...inputs: Inputs) => Result} a function that runs `compute` only when its inputs have changed
 */
export function whenChanged(compute) {
  /** @type {{inputs: Inputs, result: Result} | undefined} */
  let last;
  return (...inputs) => {
    if (!last || last.inputs.some((input, i) => input !== inputs[i])) last = {inputs, result: compute(...inputs)};
    return last.result;
  };
}
