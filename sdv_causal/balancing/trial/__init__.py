"""The synthetic randomised trial that ``CGANBalancer.sample`` draws."""
