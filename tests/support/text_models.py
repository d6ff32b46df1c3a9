"""A writing of colours, and hand-made models that find it, turn it and read it.

A line is a row of blocks, 16 pixels square: red, green and blue are the letters r, g and b, and
white is the blank. It is upright if it starts with the white block that every line has.
"""

import numpy as np
from onnx import helper
from support.models import save

SIDE = 16
BLOCKS = {"-": (255, 255, 255), "r": (255, 0, 0), "g": (0, 255, 0), "b": (0, 0, 255)}


def line(text):
    blocks = np.uint8([[BLOCKS[letter] for letter in "-" + text]])
    return blocks.repeat(SIDE, axis=0).repeat(SIDE, axis=1)


def page(*placed):
    """A black page of 256x192 with these (x, y, pixels) on it."""
    pixels = np.zeros((192, 256, 3), np.uint8)
    for x, y, part in placed:
        pixels[y : y + part.shape[0], x : x + part.shape[1]] = part
    return pixels


def write_finder(folder):
    """A DBNet to which whatever is not black is text. Its regions need no growing."""
    nodes = [helper.make_node("ReduceMax", ["x"], ["map"], axes=[1])]
    settings = "preprocess: {mean: 0, std: 1}\npostprocess: {type: dbnet, unclip: 0}\n"
    return save(folder, nodes, {"x": ["n", 3, "h", "w"]}, {"map": ["n", 1, "h", "w"]}, {}, settings)


def write_turner(folder):
    """Says upside down unless the first pixels are white."""
    weights = np.zeros((2, 3, SIDE, 4 * SIDE), np.float32)
    weights[0, :, 4:8, 2:4] = 1
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["sums"]),
        helper.make_node("Flatten", ["sums"], ["logits"]),
    ]
    inputs, constants = {"x": [1, 3, SIDE, 4 * SIDE]}, {"w": weights, "b": np.float32([-8, 0])}
    settings = "postprocess: {type: direction}\n"
    return save(folder, nodes, inputs, {"logits": [1, 2]}, constants, settings)


def write_reader(folder, **more):
    """A recogniser with logits for the blank, r, g and b, for every four columns."""
    # By B, G, R from -1 to 1. The grey of the padding leaves only the blank's bias.
    mix = np.float32([[4, 4, 4], [-4, -4, 4], [-4, 4, -4], [4, -4, -4]])
    weights = mix[:, :, None, None] * np.full((SIDE, 4), 1 / (4 * SIDE), np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["grid"], strides=[SIDE, 4]),
        helper.make_node("Squeeze", ["grid"], ["columns"], axes=[2]),
        helper.make_node("Transpose", ["columns"], ["logits"], perm=[0, 2, 1]),
    ]
    more = more or {"metadata": {"character": "r\ng\nb"}}
    constants = {"w": weights, "b": np.float32([5, 0, 0, 0])}
    return save(
        folder, nodes, {"x": ["n", 3, SIDE, "w"]}, {"logits": ["n", "t", 4]}, constants, **more
    )


def write_catalogue(folder):
    """The three, under the names of their real counterparts."""
    names = {"ocr-detect": write_finder, "ocr-turn": write_turner, "ocr-read": write_reader}
    return [write(folder / name) for name, write in names.items()]
