from tests.cluster.campaign import Campaign


def test_the_promises_hold_through_one_round_of_faults(tmp_path, postgres):
    with Campaign(tmp_path, postgres, lease=4, tasks=2, seed=0) as campaign:
        campaign.round()
        statuses = campaign.finish()
    assert statuses["ambiguous worker-lost"] >= 3
    assert statuses["succeeded"] >= 10
