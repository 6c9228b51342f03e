"""For --verify: an IR's right answers come from OpenVINO."""

from __future__ import annotations

import os

from mo.front.ir.document import Net, load_xml
from mo.front.ir.interface import interface_names
from mo.verify import sources
from mo.verify.runtimes import Feed, Runner, openvino_model, refusing


class Source(sources.Source):
    def runner(self) -> Runner:
        path = os.fsdecode(self.model)
        inputs, outputs = interface_names(Net(load_xml(path)))
        model = openvino_model(path)

        def run(feed: Feed) -> Feed:
            # By position, as the tensors of older files have no names.
            answer = refusing("OpenVINO", lambda: model([feed[name] for name in inputs]))
            return {name: answer[idx].copy() for idx, name in enumerate(outputs)}

        return run
