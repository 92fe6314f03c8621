"""What our tools add to each request."""

import json

from tests.support.opencode import both_generations


@both_generations
def test_only_the_judge_gets_the_packet_tools_and_the_main_agents_share_is_small(opencode, project, cast, tools):
    offered = []

    def agent():
        yield tools.ours("recall")
        offered.extend(tool for tool in cast.request.body["tools"] if "review-memory_" in tool["function"]["name"])
        yield tools.subagent("review-memory-judge", "Label now.")

    def judge():
        assert {"review-memory_label", "review-memory_distill"} <= set(cast.request.tools)
        assert '"packet": null' in (yield tools.ours("label"))

    cast.add("Begin", agent())
    cast.add("Label now", judge())
    opencode.run(project.root, "Begin")
    cast.assert_finished()
    assert not {tool["function"]["name"] for tool in offered} & {"review-memory_label", "review-memory_distill"}
    assert len(json.dumps(offered, separators=(",", ":"))) < 4000
