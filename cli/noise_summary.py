"""What `opgrid explain --float` prints."""

from opgrid.diagnosis.wording import listed
from opgrid.networks.noise import Noise
from .causes import table
from .progress import counted

_SHOWN = 5


def print_noise(noise: Noise) -> None:
    rows = [["layer", "tensor", "SNR in dB", "lost here"]]
    rows += [
        [
            f"{x.number} {x.operator}",
            x.tensor[-40:],
            f"{x.decibels:.1f}",
            f"{x.drop:.1f}" * (x.drop >= 1),
        ]
        for x in noise.layers
    ]
    print(*table(rows, 2), "", sep="\n")
    if noise.unmatched:
        print(f"No float tensor has the same name for {counted(noise.unmatched, 'layer')}.")
    for name, cosine in noise.cosines.items():
        print(f"The output {name} has a cosine of {cosine:.4f} to the float model's.")
    worst = sorted((x for x in noise.layers if x.drop >= 1), key=lambda x: -x.drop)[:3]
    if worst:
        print(f"Most is lost at {listed([f'layer {x.number} ({x.operator})' for x in worst])}.")
    if noise.faults:
        print(f"\nThe scales of {counted(len(noise.faults), 'tensor')} do not suit their values:")
        print(*(f"  {text}" for text in noise.faults[:_SHOWN]), sep="\n")
