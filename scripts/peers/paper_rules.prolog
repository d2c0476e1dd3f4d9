% The `paper` rule set, written for RTEC. Time is in seconds.
%
% The spatial join is done beforehand by rtec_peer.py, which hands RTEC the events
% by_sensor and by_place ready made. That favours RTEC in every timing.

initiatedAt(flow(S)=low, T) :-
    happensAt(traffic(S, Flow, _), T), capacity(S, Max, _), Flow < 0.3*Max.
initiatedAt(flow(S)=average, T) :-
    happensAt(traffic(S, Flow, _), T), capacity(S, Max, _), Flow >= 0.3*Max, Flow < 0.7*Max.
initiatedAt(flow(S)=high, T) :-
    happensAt(traffic(S, Flow, _), T), capacity(S, Max, _), Flow >= 0.7*Max.

initiatedAt(aggregate_count(S)=low, T) :-
    happensAt(traffic(S, _, Count), T), capacity(S, _, Max), Count < 0.3*Max.
initiatedAt(aggregate_count(S)=average, T) :-
    happensAt(traffic(S, _, Count), T), capacity(S, _, Max), Count >= 0.3*Max, Count < 0.7*Max.
initiatedAt(aggregate_count(S)=high, T) :-
    happensAt(traffic(S, _, Count), T), capacity(S, _, Max), Count >= 0.7*Max.

initiatedAt(flow_trend(S)=decreasing, T) :-
    happensAt(traffic(S, Flow, _), T), Later is T+360,
    happensAt(traffic(S, Next, _), Later), Next < 0.9*Flow.
initiatedAt(flow_trend(S)=increasing, T) :-
    happensAt(traffic(S, Flow, _), T), Later is T+360,
    happensAt(traffic(S, Next, _), Later), Next > 1.1*Flow.
initiatedAt(flow_trend(S)=steady, T) :-
    happensAt(traffic(S, Flow, _), T), Later is T+360,
    happensAt(traffic(S, Next, _), Later), Next >= 0.9*Flow, Next =< 1.1*Flow.

holdsFor(sensor_flow_noise(S1, S2)=true, I) :-
    holdsFor(flow_trend(S1)=increasing, Up1),
    holdsFor(flow_trend(S2)=decreasing, Down2),
    intersect_all([Up1, Down2], OneWay),
    holdsFor(flow_trend(S1)=decreasing, Down1),
    holdsFor(flow_trend(S2)=increasing, Up2),
    intersect_all([Down1, Up2], OtherWay),
    union_all([OneWay, OtherWay], I).

% Every sensor of the generated cities has exactly two neighbours, as in the paper.
holdsFor(noisy_scats(S)=true, I) :-
    pairs_of(S, A1, A2, B1, B2),
    holdsFor(sensor_flow_noise(A1, A2)=true, WithFirst),
    holdsFor(sensor_flow_noise(B1, B2)=true, WithSecond),
    union_all([WithFirst, WithSecond], I).

holdsFor(scats_reported_congestion(S)=true, I) :-
    holdsFor(flow(S)=low, LowFlow),
    holdsFor(aggregate_count(S)=low, LowCount),
    intersect_all([LowFlow, LowCount], Both),
    holdsFor(noisy_scats(S)=true, Noisy),
    relative_complement_all(Both, [Noisy], I).

initiatedAt(noisy_bus(Bus)=true, T) :-
    happensAt(by_sensor(Bus, S, 1), T),
    \+ holdsAt(scats_reported_congestion(S)=true, T).
terminatedAt(noisy_bus(Bus)=true, T) :-
    happensAt(by_sensor(Bus, S, 1), T),
    holdsAt(scats_reported_congestion(S)=true, T).
terminatedAt(noisy_bus(Bus)=true, T) :-
    happensAt(by_sensor(Bus, S, 0), T),
    \+ holdsAt(scats_reported_congestion(S)=true, T).

initiatedAt(bus_reported_congestion(Place)=true, T) :-
    happensAt(by_place(Place, Bus, 1), T),
    \+ holdsAt(noisy_bus(Bus)=true, T).
terminatedAt(bus_reported_congestion(Place)=true, T) :-
    happensAt(by_place(Place, Bus, 0), T),
    \+ holdsAt(noisy_bus(Bus)=true, T).

initiatedAt(punctuality(Bus)=early, T) :-
    happensAt(move(Bus, Delay), T), Delay < -60.
initiatedAt(punctuality(Bus)=punctual, T) :-
    happensAt(move(Bus, Delay), T), Delay >= -60, Delay < 360.
initiatedAt(punctuality(Bus)=late, T) :-
    happensAt(move(Bus, Delay), T), Delay >= 360.

grounding(traffic(S, _, _)) :- sensor(S).
grounding(move(Bus, _)) :- bus(Bus).
grounding(by_sensor(Bus, _, _)) :- bus(Bus).
grounding(by_place(Place, _, _)) :- place(Place).
grounding(flow(S)=low) :- sensor(S).
grounding(flow(S)=average) :- sensor(S).
grounding(flow(S)=high) :- sensor(S).
grounding(aggregate_count(S)=low) :- sensor(S).
grounding(aggregate_count(S)=average) :- sensor(S).
grounding(aggregate_count(S)=high) :- sensor(S).
grounding(flow_trend(S)=decreasing) :- sensor(S).
grounding(flow_trend(S)=increasing) :- sensor(S).
grounding(flow_trend(S)=steady) :- sensor(S).
grounding(sensor_flow_noise(S1, S2)=true) :- pair(S1, S2).
grounding(noisy_scats(S)=true) :- sensor(S).
grounding(scats_reported_congestion(S)=true) :- sensor(S).
grounding(noisy_bus(Bus)=true) :- bus(Bus).
grounding(bus_reported_congestion(Place)=true) :- place(Place).
grounding(punctuality(Bus)=early) :- bus(Bus).
grounding(punctuality(Bus)=punctual) :- bus(Bus).
grounding(punctuality(Bus)=late) :- bus(Bus).
