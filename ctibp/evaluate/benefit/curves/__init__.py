"""Prognosis and the drug's effect along one marker, from PoRB-NETs (Coker, Pradier and Doshi-Velez, 2020)."""
